"""`iad retrain` has a simulated annotator box a whole dataset, batch by batch."""
