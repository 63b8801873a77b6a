"""Intelligent Annotation Dialogs. Only the names in `__all__` are public."""
