"""Limits on input, set well above real use, so that a wrong file is refused at once."""

MAX_FILE_BYTES = 4_000_000_000
MAX_YAML_BYTES = 10_000_000
MAX_NESTING = 100
"""Of XML. That of JSON and YAML is Python's own limit on recursion."""
MAX_IMAGE_PIXELS = 170_000_000
MAX_PROPOSALS_PER_PAIR = 20_000
