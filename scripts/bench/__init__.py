"""Each benchmark measures speed and memory beside a baseline."""
