"""Sources of proposals. None of them receives a true box."""
