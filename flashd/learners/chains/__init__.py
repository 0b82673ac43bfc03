"""Chains: sums of evolved terms, each instance adding terms that explain what is left."""
