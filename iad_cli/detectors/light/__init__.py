"""A light trainable detector: a small network that refines the weak detector's boxes."""
