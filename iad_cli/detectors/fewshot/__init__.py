"""The few-shot detector learns every object of any classes, from the first annotated images on."""
