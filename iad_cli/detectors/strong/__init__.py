"""The strong detector: a pretrained Hugging Face model of the DETR family."""
