"""The strong detector is a pretrained Hugging Face model of the DETR family."""
