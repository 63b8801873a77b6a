"""Label propagation for masks: verify a few of each cluster, and accept or reject the rest."""
