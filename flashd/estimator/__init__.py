"""The engine in the caller's own process, as a scikit-learn estimator."""
