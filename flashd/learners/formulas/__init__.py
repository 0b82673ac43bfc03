"""The search for single small formulas, in the user's own units."""
