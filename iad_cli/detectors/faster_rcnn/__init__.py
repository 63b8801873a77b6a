"""This is the detector that the paper retrains: a Faster R-CNN."""
