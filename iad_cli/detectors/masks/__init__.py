"""Masks come from a segmenter that boxes prompt, or from a file."""
