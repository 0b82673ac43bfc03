"""What a job minimises, and how it is measured."""
