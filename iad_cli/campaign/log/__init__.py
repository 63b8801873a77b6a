"""A campaign's database, the entries of its log, and who holds which task."""
