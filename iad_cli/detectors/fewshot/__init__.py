"""The few-shot detector, which learns any classes from a few fully annotated images."""
