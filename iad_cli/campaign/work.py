"""Every kind of job offers a campaign this one interface."""

from typing import Protocol

from iad_cli.campaign.events import Answer, Box, Kind
from iad_cli.core.arrays import Bools, Ints


class Work(Protocol):
    """It is a job's loop turned inside out: the answers come from the log, in any order."""

    group: Ints
    """A task holds items of only one of these groups."""

    def pending(self) -> Bools:
        """Tell which items await a question now. None does only when the job is done."""

    def ask(self, item: int, dialog: list[Answer]) -> tuple[Kind, Box | None]:
        """Return the next question about an item, given the answers about it so far."""

    def ends(self, kind: Kind, answer: str) -> bool:
        """Tell whether an item needs no further question after this answer."""
