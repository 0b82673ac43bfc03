"""The fused model, its file and its exports. Serving needs no later package."""
