"""Migration of a log of formats 1 to 4 to the log of effects.

Each old event is replayed, and the annotations that it changed become the changes of a step.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from msgspec.structs import replace

from iad_cli.campaign.log.events import Admit, Close, Lease, Pause, Release, Revoke
from iad_cli.campaign.log.old_annotations import Key, OldAnnotations
from iad_cli.campaign.log.old_log import OldEvent, OldLog
from iad_cli.campaign.log.team import Task, Team
from iad_cli.campaign.spec.job_spec import JobSpec
from iad_cli.engine.annotations import NOBODY, OWNER, Change
from iad_cli.engine.job_state import JobState
from iad_cli.engine.log import AuditPlan, Entry, Step

_decode_old = msgspec.json.Decoder(OldEvent).decode
_decode_unchanged = msgspec.json.Decoder(Lease | Release | Revoke | Admit).decode


class LogMigration:
    """Turns old events into entries, which it numbers from 1 and applies as it goes."""

    def __init__(self, spec: JobSpec) -> None:
        self.spec = spec
        self.state = JobState(len(spec.items))
        self.team = Team()
        self.old = OldLog()
        self._annotations = OldAnnotations(spec, self.old)
        self._ids: dict[tuple[int, Key], int] = {}
        self._numbers: dict[int, int] = {}
        self._excess: defaultdict[int, int] = defaultdict(int)
        self._history: defaultdict[int, dict[int, OldEvent]] = defaultdict(dict)

    def convert(self, number: int, text: str) -> list[Entry]:
        """Return the entries for an old event. The first takes over its request's id."""
        entries = []
        for entry in self._entries(number, text):
            entry.number = self.state.summary.applied + 1
            self._numbers.setdefault(number, entry.number)
            self.state.apply(entry)
            self.team.apply(entry, self.state.annotations)
            entries.append(entry)
        return entries

    def _entries(self, number: int, text: str) -> Iterator[Entry]:
        old = _decode_old(text)
        old.number = number
        if old.event == "answer":
            yield from self._answer(old)
        elif old.event == "edit":
            task = self._task(old)
            self.old.add(old)
            self._history[task.number][number] = old
            position = _last_position(task, old.item)
            yield self._step(
                "edit", old.annotator, [(old.item, 0)], seconds=old.seconds, position=position
            )
        elif old.event == "back":
            yield self._back(old)
        elif old.event == "close":
            yield from self._close(old)
        elif old.event == "review":
            yield self._review(old)
        elif old.event == "widen":
            self.old.widened.append(old)
            yield self._step("add classes", OWNER, [key for key in self.old.items if not key[1]])
        elif old.event == "audit":
            yield self._audit(msgspec.json.decode(text))
        elif (
            not isinstance(same := _decode_unchanged(text), Release)
            or same.position in self._task(old).upcoming
        ):
            yield same
            if isinstance(same, Admit):
                self._excess[same.annotator] = min(self._excess[same.annotator], 0)
        yield from self._auto_accept()

    def _task(self, old: OldEvent) -> Task:
        task = self.team.person(old.annotator).task
        assert task
        return task

    def _answer(self, old: OldEvent) -> Iterator[Entry]:
        task = self._task(old)
        self.old.add(old, layer := task.layer(old.position))
        self._history[task.number][old.number] = old
        action, question, answer = self._annotations.asked(old)
        asked = {"question": question, "answer": answer, "position": old.position}
        yield self._step(action, old.annotator, [(old.item, layer)], seconds=old.seconds, **asked)
        if old.ends and old.position in task.upcoming:
            yield Release(old.annotator, old.position)

    def _back(self, old: OldEvent) -> Step:
        task = self._task(old)
        history = self._history[task.number]
        numbers = old.entries or [n for n, each in history.items() if each.event == "answer"][-1:]
        first, *_ = map(history.pop, numbers)
        position = first.position if first.event == "answer" else _last_position(task, first.item)
        layer = task.layer(position) if first.event == "answer" else 0
        self.old.take_out(numbers, old.number, layer)
        return self._step("take back", old.annotator, [(first.item, layer)], position=position)

    def _close(self, old: OldEvent) -> Iterator[Entry]:
        task, correct = self._task(old), self.spec.controls.correct
        answers = [each for each in self._history.pop(task.number, {}).values() if each.answer]
        marks = [a.answer == ("yes" if correct[~a.item] else "no") for a in answers if a.item < 0]
        if old.outcome == "passed" and task.purpose == "checked":
            counted = [
                each
                for each in answers
                if each.item >= 0
                and each.position not in task.repeats
                and not self.old.ending(each.item, 0)
                if self.old.ending(each.item, task.layer(each.position))
            ]
            for each in sorted(counted, key=lambda each: each.position):
                self.old.add(each)
            yield self._step("submit", old.annotator, [(each.item, 0) for each in counted])
        yield Close(old.annotator, old.outcome, sum(marks), len(marks))  # type: ignore[arg-type]
        # Whoever had failed too many more tasks than they had passed was stopped.
        if task.purpose == "checked":
            self._excess[old.annotator] += (old.outcome == "failed") - (old.outcome == "passed")
            if self._excess[old.annotator] >= self.spec.settings.controls.failures:
                yield Pause(old.annotator, "failed too many tasks")

    def _review(self, old: OldEvent) -> Step:
        self.old.take_out(old.out, old.number)
        self.old.bring_back(old.back, old.number)
        if old.entry:
            old.entry.number = old.number
            self.old.add(old.entry)
        numbers = *old.out, *old.back, *[old.number] * bool(old.entry)
        places = [(self.old.entries[number].item, 0) for number in numbers]
        about = {"withdrawn": old.withdrawn, "reinstated": old.reinstated}
        action = old.action.replace("redo", "take out")
        undoes = old.undoes and self._numbers[old.undoes]
        return self._step(action, OWNER, places, undoes=undoes, **about)

    def _audit(self, old: dict[str, Any]) -> AuditPlan:
        items, labels = old["items"], old.get("labels") or [None] * len(old["items"])
        shown = map(self._annotations.proposal, items, map(tuple, old["boxes"]), labels)
        if self.spec.kind == "masks":
            self._annotations.audited_masks = dict(zip(items, labels, strict=True))
        rules = old["looks"], old["confidence"], old["precision"]
        return AuditPlan(old["batch"], items, list(filter(None, shown)), *rules)

    def _auto_accept(self) -> Iterator[Step]:
        """An auto-accepted box was an answer of nobody's, numbered from -1 down over all audits."""
        first = 1
        for audit in self.state.audits if self.spec.kind != "masks" else ():
            plan, found = audit.plan, audit.certificate
            if found and not (audit.is_withdrawn or audit.stored.is_delivered):
                for member in found.auto_accepted.tolist():
                    shown, ends = plan.proposals[member], self.spec.kind == "boxes"
                    about = plan.items[member], -1, "verify", "unasked", shown.box, shown.label
                    self.old.add(OldEvent("answer", -first - member, NOBODY, *about, ends=ends))
                places = [(plan.items[member], 0) for member in found.auto_accepted.tolist()]
                yield self._step("auto-accept", NOBODY, places, delivers=plan.batch)
            first += len(plan.items)

    def _step(
        self, action: str, annotator: int, places: Iterable[tuple[int, int]], **fields: Any
    ) -> Step:
        """Return the step that gives items, each in a layer, the annotations of the old log."""
        annotations, changes = self.state.annotations, []
        for item, layer in dict.fromkeys(places):
            now = {each.id: each for each in annotations.state(item, layer).annotations}
            own = []
            for key, wanted in self._annotations.of_item(item, layer).items():
                id = self._ids.setdefault((layer, key), len(self._ids) + 1)
                own.append(Change(now.pop(id, None), replace(wanted, id=id)))
            # An owner's step that removes something also names what it leaves, for its undo.
            is_whole = annotator == OWNER and now
            changes += [Change(each) for each in now.values()]
            changes += [each for each in own if is_whole or each.before != each.after]
        return Step(action, annotator, tuple(changes), annotations.size, **fields)


def _last_position(task: Task, item: int) -> int:
    return len(task.items) - 1 - task.items[::-1].index(item)
