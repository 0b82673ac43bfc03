"""Least squares, linear and not, on the sums that a frame gives."""
