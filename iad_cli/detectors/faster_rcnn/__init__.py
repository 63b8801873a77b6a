"""Faster R-CNN, the detector that the paper retrains."""
