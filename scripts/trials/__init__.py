"""Trials of how often bounds hold, and what whole campaigns cost."""
