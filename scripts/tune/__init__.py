"""These compare the detectors' settings on the development slice."""
