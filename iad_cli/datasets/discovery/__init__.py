"""Detection of a file's or a folder's format, and of its splits."""
