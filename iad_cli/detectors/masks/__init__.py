"""Sources of masks: a segmenter that is prompted with boxes, or a file."""
