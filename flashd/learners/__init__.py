"""The presets: the papers' own, and `auto`, which directs chains and formulas."""
