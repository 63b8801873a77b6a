"""A campaign's image files while it is served."""
