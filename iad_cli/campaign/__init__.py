"""Real annotation: a campaign's file, its questions, and the server that asks them."""
