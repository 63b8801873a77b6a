"""The question types. Each is a Python module and a page module of the same name."""
