"""A package, so that no other project's stray `tests` package can stand in for it."""
