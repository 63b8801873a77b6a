"""Limits on input, set well above real use, so that a wrong file is refused at once."""

MAX_FILE_BYTES = 4 * 2**30
MAX_NESTING = 100
MAX_IMAGE_PIXELS = 170_000_000
MAX_PROPOSALS_PER_PAIR = 20_000
