"""Masks before people: by the paper's label propagation, or with a certified precision."""
