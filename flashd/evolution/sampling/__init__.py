"""Which rows each generation sees."""
