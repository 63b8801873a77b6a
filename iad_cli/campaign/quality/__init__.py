"""Checks of annotators: controls, second opinions and agreement."""
