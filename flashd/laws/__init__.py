"""Formulas as a scientist writes them: their shapes, their evidence, and the search for them."""
