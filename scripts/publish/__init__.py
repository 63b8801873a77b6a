"""Scripts that make the shipped tables and outputs/published."""
