"""The entries that a campaign's log has beside the job's own: who holds which items.

Their tags and field names are a stored format, pinned by a test.
"""

from typing import Literal

from iad_cli.engine.log import AuditPlan, Entry, Step

Purpose = Literal["open", "checked", "test"]
"""An open task grows as it is answered, and its answers count at once. The others are submitted."""

OWNER_NAME = "(owner)"
"""The name under which exports and pages credit the owner. No annotator may take it."""


class Lease(Entry, tag="lease"):
    """Starts a task, or adds to the annotator's open one. Controls are items from -1 down.

    Attributes:
        checks: The items that are done a second time, to be compared. Their answers do not count.
        drawn: The items that are drawn whatever the agent thinks, as their true boxes are known.
        methods: Each item's method, in a campaign that compares some.
    """

    annotator: int
    purpose: Purpose
    items: list[int]
    checks: tuple[int, ...] = ()
    drawn: tuple[int, ...] = ()
    methods: tuple[str, ...] = ()


class Release(Entry, tag="release"):
    """Drops an item from a task, as it has no question now."""

    annotator: int
    position: int


class Close(Entry, tag="close"):
    """Ends a task, in which `right` of this many `controls` were answered right."""

    annotator: int
    outcome: Literal["passed", "failed", "expired"]
    right: int = 0
    controls: int = 0


class Revoke(Entry, tag="revoke"):
    """Ends an annotator's task. They get no other."""

    annotator: int


class Admit(Entry, tag="admit"):
    """Lets somebody who was revoked start afresh, with all their tries."""

    annotator: int


Event = Step | AuditPlan | Lease | Release | Close | Revoke | Admit
