"""`iad segment` and `iad propagate` make a pool of masks, and simulate label propagation."""
