"""The agents' small models, and their training in NumPy."""
