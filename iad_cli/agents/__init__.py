"""The strategies. Each has a module, and a row in `table`."""
