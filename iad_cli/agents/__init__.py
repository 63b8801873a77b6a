"""Each strategy has a module, and a row in `table`."""
