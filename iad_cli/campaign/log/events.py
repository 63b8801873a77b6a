"""The entries that a campaign's log has beside the job's own: who holds which items.

Their tags and field names are a stored format, pinned by a test.
"""

from typing import Literal

from msgspec import Struct, field

from iad_cli.engine.annotations import Proposal
from iad_cli.engine.log import AuditPlan, CheckPlan, Entry, ImageAuditPlan, MaskAuditPlan, Step

Purpose = Literal["open", "checked", "test"]
"""An open task grows as it is answered, and its answers count at once. The others are submitted."""

CheckKind = Literal["verify", "review", "hide", "overlook", "draw"]

OWNER_NAME = "(owner)"
"""The name under which exports and pages credit the owner. No annotator may take it."""


class Lease(Entry, tag="lease"):
    """Starts a task, or adds to the annotator's open one. Controls are items from -1 down.

    Attributes:
        repeats: The items that are finished or known, and are shown again. No answer counts there.
        methods: Each item's method, in a campaign that compares some.
    """

    annotator: int
    purpose: Purpose
    items: list[int]
    repeats: tuple[int, ...] = field(default=(), name="checks")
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


class Check(Struct, frozen=True, omit_defaults=True):
    """A proposal that was spoilt or hidden, and what came of that.

    Attributes:
        kind: `verify` or `review` if it was spoilt in such a question, and otherwise `hide`. When
            the image ends, a hidden one gets `overlook`, and `draw` if its object has got a box.
            A spoilt one that was edited gets `draw` too.
        position: The place of its item in the task.
        original: The proposal as it was.
        overlap: The IoU of the original with the box that was drawn.
        drawn: The id of that box.
    """

    kind: CheckKind
    position: int
    original: Proposal
    failed: bool = False
    overlap: float = 0
    drawn: int = 0


class Checked(Entry, tag="checks"):
    """The checks in the answer that is the next entry. They are undone with it."""

    annotator: int
    checks: list[Check]


class Pause(Entry, tag="pause"):
    """Ends the task of somebody who has failed too many checks, until they are admitted again.

    Attributes:
        since: The first id of an annotation that is in doubt, if the next entry takes those out.
    """

    annotator: int
    reason: str
    since: int | None = None


class Revoke(Entry, tag="revoke"):
    """Ends an annotator's task. They get no other."""

    annotator: int


class Admit(Entry, tag="admit"):
    """Lets somebody who was revoked or stopped start afresh, with all their tries."""

    annotator: int


class Update(Entry, tag="update"):
    """Marks a change of the stored job. Whoever has it open must open it again."""


Event = (
    Step
    | AuditPlan
    | ImageAuditPlan
    | MaskAuditPlan
    | CheckPlan
    | Lease
    | Release
    | Close
    | Checked
    | Pause
    | Update
    | Revoke
    | Admit
)
