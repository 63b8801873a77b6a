"""Errors that the user can fix, and the checks that raise them."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches


class IadError(Exception):
    """A mistake in the user's settings or files. The message names the cause and the place."""

    def __str__(self) -> str:
        """Return the message, with any word of 400 characters or more shortened."""
        return re.sub(r"(\S{200})\S{100,}(\S{100})", r"\1...\2", super().__str__())


def require(condition: object, key: str, value: object, valid: str) -> None:
    """Raise an error about the setting `key` unless `condition` is true."""
    if not condition:
        raise IadError(f"{key}={value} is not valid: it must be {valid}.")


def require_choice(key: str, value: object, choices: Collection[str]) -> None:
    """Raise an error about the setting `key` unless `value` is one of the `choices`."""
    if value not in choices:
        raise IadError(
            f"{key}={value} is not valid.{did_you_mean(str(value), choices)}"
            f" Choose from: {', '.join(choices)}."
        )


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """Return a sentence that suggests the choice closest to `name`, or an empty string."""
    near = get_close_matches(name, list(choices), n=1)
    return f" Did you mean {near[0]}?" if near else ""


def some_of(names: Iterable[object], most: int = 5) -> str:
    """List the first few `names`, and count the rest."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
