"""Annotating a dataset while the detector learns from the boxes that come in."""
