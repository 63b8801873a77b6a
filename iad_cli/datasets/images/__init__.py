"""Finding, opening and comparing image files."""
