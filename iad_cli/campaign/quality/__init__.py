"""Checks of annotators, the test that stops the careless, and estimates of the labels' quality."""
