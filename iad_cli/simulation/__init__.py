"""Simulated annotators and metrics live here, and nothing else reads the ground truth."""
