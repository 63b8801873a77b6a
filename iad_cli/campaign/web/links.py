"""The links, to go after the server's address."""

ANNOTATORS, OWNERS = "/a/{token}", "/o/{token}"


def link(token: str, pattern: str = ANNOTATORS) -> str:
    return f"{pattern.format(token=token)}/"
