"""Splits, encoding and the column store."""
