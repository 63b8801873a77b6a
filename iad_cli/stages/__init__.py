"""The steps of an experiment, each cached by its inputs and settings."""
