"""These are the small models that the agents are made of, and their training in NumPy."""
