"""No edit, reopening, undo or step of the owner's loses a box that it does not name."""

import random
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

import numpy as np
import pytest

from iad_cli.campaign.campaign import open_campaign, read_campaign
from iad_cli.campaign.log import snapshot
from iad_cli.campaign.quality.pausing import take_out
from iad_cli.campaign.queue.dispatcher import Dispatcher
from iad_cli.campaign.queue.history import History
from iad_cli.campaign.queue.replies import Reply
from iad_cli.campaign.review import steps
from iad_cli.core.errors import IadError
from iad_cli.engine.annotations import ENDINGS, KEPT, OWNER
from iad_cli.engine.job_state import JobState
from scripts.trials.simulated_client import Simulated
from tests.campaign.answering import give, work
from tests.generated import rectangle, write_mask_case

A, B, MOVED = (1, 1, 20, 20), (30, 30, 50, 50), (2, 3, 40, 50)


def boxes_of(table):
    return [tuple(row) for row in table[["x0", "y0", "x1", "y1"]].to_numpy().tolist()]


def test_an_edited_mask_is_shown_as_it_is_and_comes_back_by_undo(iad_ok, dispatcher_of, tmp_path):
    write_mask_case(tmp_path, images=10)
    files = "--images=images", "--labels=truth.json", "--detections=masks.json"
    iad_ok("campaign", "init", "job", "--masks", *files, "questions=[verify,draw]")
    dispatcher = dispatcher_of(tmp_path / "job")
    history, mask = History(dispatcher.campaign, 1), rectangle(1, 1, 9, 9)
    dispatcher.answer(1, dispatcher.next(1)["id"], Reply("mend", mask=mask))
    assert np.reshape(history.look(0)["outline"], (-1, 2)).max(axis=0).tolist() == [9, 9]
    assert list(dispatcher.campaign.annotations.masks.values()) == [mask]
    assert dispatcher.campaign.annotations.rows(*KEPT)["box"].tolist() == [[1, 1, 9, 9]]
    history.reopen("b", 0)
    assert len(dispatcher.campaign.annotations.rows(*KEPT)) == 0
    history.undo("c")
    assert dispatcher.campaign.annotations.rows(*KEPT)["box"].tolist() == [[1, 1, 9, 9]]


def test_undo_brings_back_what_was_deleted_and_redo_deletes_it(shapes, objects, dispatcher_of):
    shapes(1)
    dispatcher = dispatcher_of(objects())
    history = History(dispatcher.campaign, 1)
    for box in (A, B):
        give(dispatcher, "box", box, name="red")
    history.edit("a", dispatcher.next(1)["boxed_ids"][0], None, None, 1)
    seen = [dispatcher.next(1)["boxed"]]
    for number, act in enumerate([history.undo] * 3 + [history.redo] * 3):
        act(str(number))
        seen.append(dispatcher.next(1)["boxed"])
    assert seen == [[B], [A, B], [A], [], [A], [A, B], [B]]
    assert not dispatcher.next(1)["can_redo"]


def test_what_the_owner_edited_or_approved_outlasts_its_annotator(
    shapes, objects, dispatcher_of, exported, iad_ok
):
    exact, dispatcher = Simulated(shapes(3), 0.7), dispatcher_of(objects())
    campaign = dispatcher.campaign
    work(dispatcher, exact)
    before, first = exported(), campaign.annotations.state(0).boxes[0]
    nudged = (*first.box[:3], first.box[3] - 1)
    campaign.record(steps.edit(campaign, 0, first.id, nudged, "red"))
    campaign.record(steps.approve(campaign.job, [1]))
    iad_ok("campaign", "revoke", "job", "first", "--redo")
    campaign.catch_up()
    assert exported().equals(
        before[before.image == "001.png"].reset_index(drop=True).assign(complete=0)
    )
    work(dispatcher, exact, annotator=2)
    after = exported()
    assert after.annotator.value_counts().to_dict() == {"second": 5, "first": 3, "(owner)": 1}
    assert boxes_of(after[after.annotator == "(owner)"]) == [nudged]


def test_a_pair_that_the_owner_edited_is_not_asked_again(boxes, truthful, dispatcher_of, status):
    dispatcher = dispatcher_of(boxes())
    campaign = dispatcher.campaign
    work(dispatcher, truthful, lambda question: question["progress"]["done"] == 2)
    row = campaign.annotations.rows(*KEPT)[0]
    campaign.record(steps.edit(campaign, int(row["item"]), int(row["id"]), MOVED, None))
    with pytest.raises(IadError, match="A later edit"):
        History(campaign, 1).reopen("a", campaign.team.person(1).task.find(row["item"]))
    steps.revoke(campaign, "first", redo=True)
    assert (status()["boxes"], status()["finished"], status()["mended"]) == (1, 1, 1)


def test_a_box_that_was_moved_and_relabelled_is_not_proposed_again(shapes, objects, dispatcher_of):
    truth = shapes(1)
    dispatcher = dispatcher_of(objects(found=replace(truth, objects=truth.objects.take([0]))))
    asked, id = dispatcher.next(1), give(dispatcher, "yes")["boxed_ids"][0]
    (x0, y0, x1, y1), other = asked["box"], {"red": "blue", "blue": "red"}[asked["class"]]
    History(dispatcher.campaign, 1).edit("a", id, (x0, y0, (x0 + x1) / 2, y1), other, 1)
    assert dispatcher.next(1)["kind"] == "complete"


def test_opening_reads_no_entry_that_the_snapshot_holds(
    shapes, objects, dispatcher_of, monkeypatch
):
    monkeypatch.setattr(snapshot, "EVERY", 1)
    shapes(3)
    dispatcher = dispatcher_of(folder := objects())
    give(dispatcher, "skip")
    dispatcher.campaign.save_snapshot()
    monkeypatch.setattr(JobState, "apply", lambda *_: pytest.fail("The log was read again."))
    with read_campaign(folder) as campaign:
        assert campaign.annotations.finished_count == 1


def test_a_snapshot_of_another_log_is_ignored(shapes, objects, dispatcher_of, monkeypatch, status):
    monkeypatch.setattr(snapshot, "EVERY", 1)
    shapes(2)
    folder = objects()
    empty = (folder / "campaign.sqlite").read_bytes()
    for box in (A, B):
        with open_campaign(folder) as campaign:
            campaign.store.enrol("first")
            assert give(Dispatcher(campaign), "box", box, name="red")["boxed"] == [box]
            campaign.save_snapshot() if box == A else None
        assert (folder / snapshot.FILE).exists()
        (folder / "campaign.sqlite").write_bytes(empty)  # as if a backup were restored
    (folder / snapshot.FILE).write_bytes((folder / snapshot.FILE).read_bytes()[:99])
    assert status()["boxes"] == 0


@dataclass(frozen=True)
class Kept:
    item: int
    box: tuple
    label: int
    annotator: int
    approved: bool = False


class Play:
    """Random actions on a campaign, beside a model: a dict from each box's id to a `Kept`.

    Each action returns the ids that it names, with what they must become. Nothing else may change.
    """

    def __init__(self, folder, seed, stack):
        self.folder, self.random, self.stack = folder, random.Random(seed), stack
        self.model, self.counts, self.requests = {}, Counter(), map(str, range(10**9))
        self.done, self.undone, self.reviews, self.earlier = {1: [], 2: []}, {1: [], 2: []}, {}, {}
        self.restart(None)

    def actual(self):
        rows = self.campaign.annotations.rows(*KEPT)
        columns = (
            rows[name].tolist() for name in ("id", "item", "box", "label", "annotator", "approved")
        )
        return {
            id: Kept(item, tuple(box), *rest) for id, item, box, *rest in zip(*columns, strict=True)
        }

    def step(self):
        weights = {
            "answer": 12,
            "edit": 3,
            "add": 2,
            "reopen": 1,
            "undo": 4,
            "redo": 8,
            "restart": 0.5,
        }
        weights |= {
            "owner_edit": 1,
            "approve": 0.4,
            "send_back": 0.4,
            "owner_undo": 1,
            "take_out": 0.15,
        }
        (name,) = self.random.choices([*weights], weights.values())
        who = self.random.choice([1, 1, 2])
        self.view, self.history = self.dispatcher.next(who), History(self.campaign, who)
        before, applied, named = dict(self.model), self.campaign.applied, {}
        with suppress(IadError, IndexError):  # a refusal, or nothing to choose from
            named = getattr(self, name)(who)
        self.model = {id: kept for id, kept in (self.model | named).items() if kept}
        assert self.actual() == self.model, name
        ended = self.campaign.annotations.rows(*ENDINGS)["item"].tolist()
        assert len(ended) == len(set(ended)), name
        if self.campaign.applied > applied:
            self.counts[name] += 1
            change = {id: before.get(id) for id in named}, named
            if name in ("answer", "edit", "add", "reopen"):
                self.done[who].append(change)
                self.undone[who].clear()
            elif name not in ("undo", "redo"):
                self.reviews[applied + 1] = change
            for id, old in change[0].items():
                if old and old.annotator != who and name == "edit":
                    self.earlier[id, who] = old

    def box(self):
        x, y = self.random.randrange(120), self.random.randrange(80)
        return x, y, x + self.random.randint(5, 30), y + self.random.randint(5, 30)

    def new_box(self, item, box, label, who):
        return {self.campaign.annotations.size: Kept(item, box, label, who)}

    def answer(self, who):
        value = self.random.choice(self.view["answers"] * 4 + self.view["answers"][:1] * 6)
        view = self.view
        box, label, named = self.box(), self.random.randrange(2), {}
        if value == "reviewed":
            return self.review(who)
        if value in ("yes", "relabel", "adjust", "box", "clicked"):
            label = self.classes.index(view["class"]) if value == "yes" else label
            named = self.new_box(
                int(view["image"][:3]),
                view["box"] if value in ("yes", "relabel") else box,
                label,
                who,
            )
        named = {id + (value == "adjust"): kept for id, kept in named.items()}  # after a rejection
        self.dispatcher.answer(who, view["id"], Reply(value, box, 1, self.classes[label]))
        return named

    def review(self, who):
        sent, named, id = [], {}, self.campaign.annotations.size
        for shown in self.view["proposals"]:
            box, label = (
                self.random.choice([None, shown["box"], self.box()]),
                self.random.randrange(2),
            )
            sent.append(box and (box, self.classes[label]))
            id += box != shown["box"]  # the proposal is rejected first
            if box:
                named[id], id = Kept(int(shown["image"][:3]), box, label, who), id + 1
        self.dispatcher.answer(who, self.view["id"], Reply("reviewed", boxes=sent))
        return named

    def edited(self, id, who):
        old = self.model[id]
        box, label = self.random.choice([None, old.box, self.box()]), self.random.randrange(2)
        is_same = (box, label) == (old.box, old.label)
        return (
            box,
            self.classes[label],
            {} if is_same else {id: box and Kept(old.item, box, label, who)},
        )

    def edit(self, who):
        box, name, named = self.edited(id := self.random.choice([*self.model]), who)
        self.history.edit(next(self.requests), id, box, name, 1)
        return named

    def add(self, who):
        view, box = self.history.look(self.random.choice(self.view["history"])), self.box()
        named = self.new_box(int(view["image"][:3]), box, 0, who)
        self.history.add(next(self.requests), view["position"], box, self.classes[0], 1)
        return named

    def reopen(self, _):
        self.history.reopen(next(self.requests), self.random.choice(self.view["history"]))
        return {}

    def undo(self, who):
        self.history.undo(next(self.requests))
        self.undone[who].append(change := self.done[who].pop())
        return change[0]

    def redo(self, who):
        self.history.redo(next(self.requests))
        self.done[who].append(change := self.undone[who].pop())
        return change[1]

    def restart(self, _):
        self.stack.close()
        if self.random.random() < 0.3:
            (self.folder / snapshot.FILE).unlink(missing_ok=True)
        self.campaign = self.stack.enter_context(open_campaign(self.folder))
        self.dispatcher, self.classes = Dispatcher(self.campaign), self.campaign.job.items.classes
        return {}

    def owner_edit(self, _):
        box, name, named = self.edited(id := self.random.choice([*self.model]), OWNER)
        self.campaign.record(steps.edit(self.campaign, self.model[id].item, id, box, name))
        return named

    def some_image(self):
        item = self.random.randrange(len(self.campaign.job.items))
        return item, {id: kept for id, kept in self.model.items() if kept.item == item}

    def approve(self, _):
        item, own = self.some_image()
        self.campaign.record(steps.approve(self.campaign.job, [item]))
        return {id: replace(kept, approved=True) for id, kept in own.items()}

    def send_back(self, _):
        item, own = self.some_image()
        self.campaign.record(steps.send_back(self.campaign.job, [item]))
        return dict.fromkeys(own)

    def owner_undo(self, _):
        """Undo the owner's step, if nobody has changed its images since."""
        number = self.random.choice([*self.reviews][-2:])
        items = self.campaign.store.step(number).items
        if set(items) & set(self.campaign.job.state.changed_since(number).tolist()):
            raise IndexError
        self.campaign.record(steps.undo(self.campaign, number))
        return self.reviews.pop(number)[0]

    def take_out(self, who):
        deleted = self.campaign.annotations.rows("deleted")
        deleted = deleted["id"][(deleted["annotator"] == who) & ~deleted["approved"]].tolist()
        theirs = [
            id for id, kept in self.model.items() if kept.annotator == who and not kept.approved
        ]
        self.campaign.record(take_out(self.campaign.job, self.campaign.store, who))
        return {id: self.earlier.get((id, who)) for id in theirs + deleted}


def refuse_or_finish(question):
    if question["kind"] == "review":
        return {"answer": "reviewed", "seconds": 1, "boxes": [None] * len(question["proposals"])}
    return {"answer": "done" if "done" in question["answers"] else "no", "seconds": 1}


@pytest.mark.parametrize("seed", range(8))
def test_random_steps_change_only_the_boxes_that_they_name(
    shapes, objects, iad_ok, exported, monkeypatch, seed
):
    monkeypatch.setattr(snapshot, "EVERY", 10)
    questions = None if seed % 2 else "adjust,draw"
    folder = objects(found=shapes(40), questions=questions)
    iad_ok("campaign", "add", "job", "first", "second")
    with ExitStack() as stack:
        play = Play(folder, seed, stack)
        for _ in range(500):
            play.step()
        for who in (1, 2, 1):
            work(play.dispatcher, refuse_or_finish, annotator=who)
        skipped = play.campaign.annotations.ended_as("skipped")
    assert min(play.counts[name] for name in ("answer", "edit", "add", "undo", "redo")) >= 3
    assert sorted(boxes_of(exported())) == sorted(
        k.box for k in play.model.values() if not skipped[k.item]
    )
