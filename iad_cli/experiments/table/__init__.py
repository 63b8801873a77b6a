"""`iad run` and its stages: strategies are scored on folds, with a fixed detector."""
