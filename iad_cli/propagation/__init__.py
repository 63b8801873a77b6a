"""Label propagation verifies a few masks of each cluster, and accepts or rejects the rest."""
