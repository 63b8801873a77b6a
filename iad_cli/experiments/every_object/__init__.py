"""`iad every-object` simulates boxing every object of a dataset, from its class names alone."""
