"""Boxes, the columnar records, files and errors."""
