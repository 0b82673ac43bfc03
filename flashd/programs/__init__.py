"""Programs as flat postfix arrays, their primitives, and their written forms."""
