"""Limits on input. They are far above real use, and make a wrong file fail at once."""

MAX_FILE_BYTES = 4_000_000_000
MAX_YAML_BYTES = 10_000_000
MAX_NESTING = 100
"""The limit for XML. Python's recursion limit covers JSON and YAML."""
MAX_IMAGE_PIXELS = 170_000_000
LARGE_IMAGE_PIXELS = 25_000_000
"""Larger images are decoded one at a time, and at a reduced size where that is enough."""
MAX_PROPOSALS_PER_PAIR = 20_000
MAX_CLASS_INDEX = 100_000
MAX_QUANTITY = 10**9
"""The limit for seconds, wages and pixels, so that sums and squares stay finite."""
