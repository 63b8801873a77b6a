"""Series of proposals, plans over them, and the simulated annotator."""
