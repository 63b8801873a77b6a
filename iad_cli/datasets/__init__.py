"""Annotation and detection files, one module a format."""
