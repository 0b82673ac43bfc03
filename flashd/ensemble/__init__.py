"""Factoring, ARM, halting and the fused model."""
