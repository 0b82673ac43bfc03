"""Flash's engine and daemon."""
