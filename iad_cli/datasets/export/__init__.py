"""Export of boxes, masks and their images."""
