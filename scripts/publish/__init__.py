"""These make the shipped tables and outputs/published."""
