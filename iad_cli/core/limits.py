"""These limits on input lie well above real use, so that a wrong file is refused at once."""

MAX_FILE_BYTES = 4_000_000_000
MAX_YAML_BYTES = 10_000_000
MAX_NESTING = 100
"""This limits XML. JSON and YAML are held by Python's limit on recursion."""
MAX_IMAGE_PIXELS = 170_000_000
LARGE_IMAGE_PIXELS = 25_000_000
"""Larger images are decoded one at a time, and at a reduced size where that serves."""
MAX_PROPOSALS_PER_PAIR = 20_000
MAX_CLASS_INDEX = 100_000
MAX_QUANTITY = 10**9
"""This limits seconds, wages and pixels, so that sums and squares stay finite."""
