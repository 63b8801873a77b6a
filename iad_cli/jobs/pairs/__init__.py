"""The job of one box for each image and class."""
