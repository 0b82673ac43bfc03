"""Clients of a Flash daemon. Nothing here imports numba, so commands start fast."""
