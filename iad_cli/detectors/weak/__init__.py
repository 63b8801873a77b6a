"""A detector learnt from image-level labels alone."""
