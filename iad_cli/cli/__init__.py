"""The commands, the Hydra adapter, and what they print."""
