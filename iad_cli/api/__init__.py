"""The Python interface. `iad_cli.__all__` lists it, and docs/python.md shows it in use."""
