"""Comparisons of the detectors' settings on the development slice."""
