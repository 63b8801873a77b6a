"""These checks raise errors that users can mend."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches


class IadError(Exception):
    """The user's settings or files have a fault. The message names the cause and the place."""

    def __str__(self) -> str:
        """Shorten a word of a user's that is longer than any path."""
        return re.sub(r"(\S{200})\S{100,}(\S{100})", r"\1...\2", super().__str__())


def require(condition: object, key: str, value: object, valid: str) -> None:
    """Refuse the `value` of a setting unless `condition` holds."""
    if not condition:
        raise IadError(f"{key}={value} is not valid: it must be {valid}.")


def require_choice(key: str, value: object, choices: Collection[str]) -> None:
    """Refuse the `value` of a setting unless it is among `choices`."""
    if value not in choices:
        raise IadError(
            f"{key}={value} is not valid.{did_you_mean(str(value), choices)}"
            f" Choose from: {', '.join(choices)}."
        )


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """Return a sentence that offers the choice nearest to `name`, or nothing."""
    near = get_close_matches(name, list(choices), n=1)
    return f" Did you mean {near[0]}?" if near else ""


def some_of(names: Iterable[object], most: int = 5) -> str:
    """List the first few `names`, and count the rest."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
