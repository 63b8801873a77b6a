"""Agents that choose the questions about a whole image, until every object has its box."""
