"""Boxes, masks, the columnar records and errors."""
