"""An annotator, and the task that they hold."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from iad_cli.campaign.events import Answer, Entry, Purpose


@dataclass
class Task:
    """Its items are asked about in turn. One whose answer is changed may come up again.

    Attributes:
        answers: These are the answers that stand, by position.
        history: These are those answers and the edits that stand, by number, from the first.
        ended: The task has moved on from these positions.
        checks: The items at these positions are done a second time, and their answers do not count.
        drawn: Those at these positions have no proposal verified.
        position: This is the place of the item that is being asked about.
    """

    number: int
    purpose: Purpose
    items: list[int] = field(default_factory=list)
    answers: defaultdict[int, list[Answer]] = field(default_factory=lambda: defaultdict(list))
    history: dict[int, Entry] = field(default_factory=dict)
    ended: set[int] = field(default_factory=set)
    checks: set[int] = field(default_factory=set)
    drawn: set[int] = field(default_factory=set)
    position: int = 0
    outcome: str | None = None

    @property
    def left(self) -> int:
        return len(self.items) - len(self.ended)

    @property
    def upcoming(self) -> list[int]:
        """Return the positions that are left, the current one first."""
        return [p for p in range(self.position, len(self.items)) if p not in self.ended]

    @property
    def last_answer(self) -> Answer | None:
        return next((e for e in reversed(self.history.values()) if isinstance(e, Answer)), None)

    def final_answer(self, position: int) -> Answer | None:
        """Return the answer that ended a position, unless it is open or was released."""
        answers = self.answers.get(position)
        return answers[-1] if answers and answers[-1].ends else None

    def end(self, position: int) -> None:
        self.ended.add(position)
        while self.position in self.ended:
            self.position += 1

    def reopen(self, position: int) -> None:
        self.ended.discard(position)
        self.position = min(self.position, position)


@dataclass
class Person:
    task: Task | None = None
    closed: Task | None = None
    """This is the task before, until the next answer."""
    turn: int = 0
    qualified: bool = False
    failed_tests: int = 0
    revoked: bool = False
    forgiven: Counter[str] = field(default_factory=Counter)
    """These were their failed tests and their excess of failed tasks when last admitted."""
    questions: Counter[str] = field(default_factory=Counter)
    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    """Both are by kind of step, and cover all that were paid for, whether or not they count."""
    outcomes: Counter[str] = field(default_factory=Counter)
    controls: Counter[bool] = field(default_factory=Counter)
    """So many hidden ones were answered right, and wrong, in submitted tasks."""
