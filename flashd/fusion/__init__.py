"""Judging models on held-out rows, mixing them by ARM, the front, and halting."""
