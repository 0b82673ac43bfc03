"""A job: plans instances, runs them, fuses their models and stores its progress."""
