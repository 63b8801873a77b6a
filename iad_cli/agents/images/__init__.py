"""These strategies hold a dialog about a whole image, until every object has its box."""
