"""The job of boxing every object."""
