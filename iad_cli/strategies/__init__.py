"""The learnt strategies, IAD-Prob and IAD-RL."""
