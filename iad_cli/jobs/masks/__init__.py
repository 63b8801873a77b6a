"""The jobs of verifying masks: label propagation, and the certified method."""
