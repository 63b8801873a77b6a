"""This is the one engine: its state, its questions and answers, and its loop."""
