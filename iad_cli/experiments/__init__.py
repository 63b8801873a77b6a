"""The experiments behind the commands: Table 1, retraining, propagation and plans."""
