"""Detectors, which propose boxes. None of them receives the ground truth."""
