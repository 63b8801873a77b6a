"""Letting images go unseen: the detector labels them, and an audit bounds its errors."""
