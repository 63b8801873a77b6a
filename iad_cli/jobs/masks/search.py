"""The search goes down the trees. It hands out questions and takes answers from anybody."""

import heapq
from collections import Counter
from collections.abc import Callable
from enum import StrEnum
from itertools import count
from math import inf
from typing import NamedTuple

import numpy as np

from iad_cli.core.arrays import Bools, Ints
from iad_cli.jobs.masks.outcome import Outcome
from iad_cli.jobs.masks.settings import SearchSettings
from iad_cli.jobs.masks.tree import Forest

Ask = Callable[[Ints], Bools]
"""An annotator tells, of some masks, whether each is correct."""


class Verdict(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    SPLIT = "split"
    SKIPPED = "skipped"


class Decision(NamedTuple):
    verdict: Verdict
    paid: int
    """The number of questions until then."""
    yes: int = 0
    sampled: int = 0


class _Entry(NamedTuple):
    needs_questions: bool
    priority: float
    arrival: int
    node: int
    label: int
    depth: int


class Search:
    """Equal seeds and answers give equal questions, so replaying the answers resumes a search."""

    def __init__(
        self,
        forest: Forest,
        settings: SearchSettings,
        generator: np.random.Generator,
        budget: float = inf,
    ) -> None:
        self.forest, self.settings, self.budget = forest, settings, budget
        self.answered, self.correct = np.zeros((2, len(forest.order)), dtype=bool)
        self.decisions: dict[int, Decision] = {}
        self._rank = generator.permutation(len(forest.order))
        self._arrivals, self._rounds = count(), 0
        self._asked: list[int] = []
        self._round: list[tuple[_Entry, Ints]] = []
        self._open = np.zeros(0, dtype=int)
        self._queue: list[_Entry] = []
        for label, root in forest.roots.items():
            self._push(root, label, 0)

    def pending(self) -> Ints:
        """Return the masks that await an answer. There are none only when the search is over."""
        self._open = self._open[~self.answered[self._open]]
        if not len(self._open):
            for entry, sample in self._round:
                self._decide(entry, sample)
            self._start_round()
        return self._open

    def record(self, masks: Ints, correct: Bools) -> None:
        """Take the answers to any of the open questions."""
        if not set(masks.tolist()) <= set(self._open[~self.answered[self._open]].tolist()):
            raise ValueError("A mask was answered that is not an open question.")
        self.answered[masks], self.correct[masks] = True, correct

    @property
    def cut_short(self) -> bool:
        """Tell whether the budget or the rounds ended the search with clusters undecided."""
        return not len(self.pending()) and bool(self._queue)

    def run(self, ask: Ask) -> Outcome:
        while len(masks := self.pending()):
            self.record(masks, ask(masks))
        return self.outcome()

    def outcome(self) -> Outcome:
        paid = np.full(len(self.answered), -1)
        for node, decision in self.decisions.items():
            if decision.verdict is Verdict.ACCEPTED:
                paid[self.forest.members(node)] = decision.paid
        if not self.settings.keep_no:
            paid[self.answered & ~self.correct] = -1
        return Outcome(np.array(self._asked, dtype=int), np.flatnonzero(paid >= 0), paid[paid >= 0])

    def sample(self, node: int, size: int | None) -> Ints:
        """Return a cluster's first members in one random order of all masks.

        So a child's sample holds every one of its members that its parent's did.
        """
        members = self.forest.members(node)
        if size is None or len(members) <= size:
            return members
        return members[np.argpartition(self._rank[members], size)[:size]]

    def _start_round(self) -> None:
        settings, self._round = self.settings, []
        left = 0 if self._rounds == settings.rounds else self.budget - len(self._asked)
        taken: Counter[int] = Counter()
        waiting: list[_Entry] = []
        wanted: list[int] = []
        while self._queue and (settings.round_clusters or not self._round):
            entry = heapq.heappop(self._queue)
            if taken[entry.label] == settings.round_clusters:
                waiting.append(entry)
            elif verdict := self._verdict_without_questions(entry.node):
                self._settle(entry, Decision(verdict, len(self._asked)))
            else:
                sample = self.sample(entry.node, settings.n_s)
                shortfall = sample[~self.answered[sample]].tolist()
                if len(wanted) + len(shortfall) > left:
                    waiting.append(entry)
                    break
                if shortfall:
                    self._round.append((entry, sample))
                    taken[entry.label] += 1
                    wanted += shortfall
                else:
                    self._decide(entry, sample)
        for entry in waiting:
            heapq.heappush(self._queue, entry)
        self._asked += wanted
        self._open = np.array(wanted, dtype=int)
        self._rounds += bool(wanted)

    def _verdict_without_questions(self, node: int) -> Verdict | None:
        settings, size = self.settings, self.forest.size[node]
        if size < settings.min_size:
            return Verdict.SKIPPED
        if settings.order == "flat" and size > settings.flat_size:
            return Verdict.SPLIT
        if self.forest.score[node] < settings.k_pa:
            return Verdict.SPLIT if size > 1 and settings.order != "flat" else Verdict.SKIPPED
        return None

    def _decide(self, entry: _Entry, sample: Ints) -> None:
        yes, sampled = np.count_nonzero(self.correct[sample]), len(sample)
        if yes / sampled >= self.settings.k_a:
            verdict = Verdict.ACCEPTED
        elif (sampled - yes) / sampled >= self.settings.k_a or self.settings.order == "flat":
            verdict = Verdict.REJECTED
        else:
            verdict = Verdict.SPLIT
        self._settle(entry, Decision(verdict, len(self._asked), int(yes), sampled))

    def _settle(self, entry: _Entry, decision: Decision) -> None:
        self.decisions[entry.node] = decision
        if decision.verdict is Verdict.SPLIT:
            for child in self.forest.children[entry.node].tolist():
                self._push(child, entry.label, entry.depth + 1)

    def _push(self, node: int, label: int, depth: int) -> None:
        """A cluster that is wholly answered goes first: it is free, and the budget may end."""
        small = self.forest.size[node] <= (self.settings.n_s or inf)
        free = small and self.answered[self.forest.members(node)].all()
        by_depth = {"breadth": depth, "depth": -depth}
        priority = by_depth.get(self.settings.order, -float(self.forest.score[node]))
        entry = _Entry(not free, priority, next(self._arrivals), node, label, depth)
        heapq.heappush(self._queue, entry)
