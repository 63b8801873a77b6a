"""This package reads and writes annotations and detections, with one module for each format."""
