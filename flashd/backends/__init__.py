"""Scoring and prediction on resident data, on CPUs and GPUs."""
