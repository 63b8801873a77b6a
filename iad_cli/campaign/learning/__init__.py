"""The process that learns beside the server."""
