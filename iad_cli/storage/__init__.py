"""The cache, files that are written whole, and the versions of stored formats."""
