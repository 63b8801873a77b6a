"""Handing out questions, and taking answers, edits and undos."""
