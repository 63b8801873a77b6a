"""A campaign's results as columns, so that the most suspect of a million are found at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from iad_cli.campaign.campaign import Campaign
from iad_cli.campaign.events import NO_BOX, NOBODY, OWNER
from iad_cli.campaign.job import MASKS, OBJECTS
from iad_cli.core.arrays import Bools, Floats, Ints

RESULTS = "drawn", "verified", "relabelled", "mended", "unasked", "propagated"
ENDINGS = "finished", "empty", "absent", "skipped"
SOURCES = (*RESULTS, *ENDINGS)
"""A row is a box or a mask, or else says how an item was ended."""
PAGE = 48
FAST = 0.25
"""An answer is very fast if it takes less than this share of the usual time."""
USUAL_SPREADS, ODD_SPREADS = 2.5, 5
"""A size begins to be odd so many deviations from its class's mean, and is wholly so there."""
REASONS = {
    "its annotator is flagged": 1.0,
    "the detector disagrees": 0.7,
    "an odd size or shape": 0.7,
    "a very fast answer": 0.6,
    "no box, against its label": 0.8,
}
"""A row's suspicion is the sum of these, each from 0 to its weight."""

_COLUMNS = {
    "item": np.int32,
    "number": np.int64,
    "label": np.int32,
    "source": np.int8,
    "annotator": np.int32,
    "seconds": np.float32,
    "is_open": np.bool_,
}


@dataclass(frozen=True)
class Query:
    """With `whole`, each image comes once, by its most suspect row."""

    whole: bool = False
    label: int | None = None
    annotator: int | None = None
    source: str | None = None
    order: Literal["suspect", "newest"] = "suspect"
    page: int = 0


class Gallery:
    """An item that changes gets new rows, and its old ones are dead."""

    def __init__(self, campaign: Campaign) -> None:
        self.campaign, self.work, self.job = campaign, campaign.work, campaign.job
        self._size = self._seen = 0
        self._rows: dict[int, slice] = {}
        self._columns: dict[str, Any] = {name: np.zeros(0, kind) for name, kind in _COLUMNS.items()}
        self._columns |= {"box": np.zeros((0, 4), np.float32), "alive": np.zeros(0, bool)}
        self._columns |= {name: np.zeros(0, np.float32) for name in ("size", "shape", "doubt")}
        self._doubted: object = None
        self.refresh()

    def __getitem__(self, name: str) -> Any:
        return self._columns[name][: self._size]

    def find(self, query: Query) -> tuple[int, list[dict[str, Any]]]:
        """Return how many rows match, and those of the query's page."""
        self.refresh()
        parts = self._suspicions()
        key = (
            sum(parts.values()) * self["is_open"]
            if query.order == "suspect"
            else np.arange(self._size)
        )
        (rows,) = self._matching(query).nonzero()
        key, image = np.asarray(key)[rows].astype(float), self.job.items.image[self["item"][rows]]
        if query.whole:
            best, chosen = np.full((2, len(self.job.items.images.names)), -np.inf)
            np.maximum.at(best, image, key)
            (leading,) = (key == best[image]).nonzero()
            chosen[image[leading]] = leading
            kept = chosen[chosen >= 0].astype(int)
            rows, key = rows[kept], key[kept]
        key -= np.arange(len(key)) * 1e-12  # so that no row is on two pages
        end = min((query.page + 1) * PAGE, len(rows))
        first = np.argpartition(-key, end - 1)[:end] if end else rows[:0]
        shown = rows[first[np.argsort(-key[first])][query.page * PAGE :]]
        return len(rows), [self._describe(row, parts) for row in shown.tolist()]

    def refresh(self) -> None:
        changed, start = self.work.changed, self._size
        items, self._seen = dict.fromkeys(changed[self._seen :]), len(changed)
        rows: list[tuple[Any, ...]] = []
        for item in items:
            self._columns["alive"][self._rows.get(item, slice(0))] = False
            before = len(rows)
            rows += self._of_item(item)
            self._rows[item] = slice(start + before, start + len(rows))
        if rows:
            self._append(rows)
        if self._doubted is not (learnt := self.work.doubter):
            self._doubted, start = learnt, 0
        given = (self[name][start:] for name in ("item", "number", "box"))
        self["doubt"][start:] = np.nan_to_num(self.work.doubts(*given))

    def _of_item(self, item: int) -> Iterator[tuple[Any, ...]]:
        annotations, results = self.campaign.annotations, self.work.results(item)
        entries, label = annotations.of_item(item), self.job.items.label[item]
        is_open = not entries or max(entries, key=lambda each: each.number).annotator != OWNER
        for each in results:
            given = annotations.entries.get(each.number)
            seconds = given.seconds if given and each.source != "mended" else np.nan
            about = RESULTS.index(each.source), each.annotator, seconds, is_open, each.box
            yield item, each.number, label if self.job.kind != OBJECTS else each.label, *about
        if annotations.finished[item] and self.job.kind != MASKS:
            last = annotations.dialogs[item][-1]
            if results and self.job.kind != OBJECTS and last.answer != "skip":
                return
            ending = "finished" if results else "empty"
            ending = (
                "absent"
                if annotations.absent[item]
                else "skipped"
                if last.answer == "skip"
                else ending
            )
            width, height = self.job.items.images.sizes[self.job.items.image[item]].tolist()
            box = 0.0, 0.0, width, height
            about = SOURCES.index(ending), last.annotator, last.seconds, is_open, box
            yield item, NO_BOX, -1 if self.job.kind == OBJECTS else label, *about

    def _append(self, rows: list[tuple[Any, ...]]) -> None:
        place, columns = slice(self._size, self._size + len(rows)), self._columns
        if place.stop > len(columns["alive"]):
            for name, column in columns.items():
                columns[name] = np.resize(column, (place.stop * 3 // 2, *column.shape[1:]))
        for name, values in zip((*_COLUMNS, "box"), zip(*rows, strict=True), strict=True):
            columns[name][place] = values
        sizes = self.job.items.images.sizes[self.job.items.image[columns["item"][place]]]
        sides = np.maximum(columns["box"][place, 2:] - columns["box"][place, :2], 0.5)
        columns["size"][place] = np.log(sides / sizes).sum(axis=1)
        columns["shape"][place] = np.log(sides[:, 0] / sides[:, 1])
        columns["alive"][place], self._size = True, place.stop

    def _matching(self, query: Query) -> Bools:
        source, matching = self["source"], self["alive"].copy()
        if query.source:
            matching &= source == SOURCES.index(query.source)
        elif not query.whole:
            matching &= source < len(RESULTS)
        for name, wanted in (("label", query.label), ("annotator", query.annotator)):
            if wanted is not None:
                matching &= self[name] == wanted
        return matching

    def _suspicions(self) -> dict[str, Floats]:
        source, work = self["source"], self.work
        is_result = source < len(RESULTS)
        flagged = np.isin(self["annotator"], list(self.campaign.suspects()))
        usual = np.full(len(SOURCES), work.judging, np.float32)
        usual[RESULTS.index("drawn")] = work.mean_seconds("draw", self.job.settings.draw_seconds)
        is_fast = (self["seconds"] < FAST * usual[source]) & (self["annotator"] > NOBODY)
        denied = (source == SOURCES.index("absent")) & self.job.labelled
        values = flagged, self["doubt"], self._oddness(is_result) * is_result, is_fast, denied
        return {r: np.float32(w) * v for (r, w), v in zip(REASONS.items(), values, strict=True)}

    def _oddness(self, is_result: Bools) -> Floats:
        """Judge by a sample of the rows, which is quicker and nearly the same."""
        step = max(self._size // 50_000, 1)
        sample: Ints = np.flatnonzero((is_result & self["alive"])[::step]) * step
        label, known, classes = self["label"].clip(0), self["label"][sample], len(self.job.classes)
        count = np.maximum(np.bincount(known, minlength=classes), 1)
        spreads = np.zeros(self._size, np.float32)
        for values in (self["size"], self["shape"]):
            mean = np.bincount(known, values[sample], classes) / count
            spread = np.sqrt(
                np.bincount(known, (values[sample] - mean[known]) ** 2, classes) / count
            )
            spread = np.where(count < 10, np.inf, spread + 0.05)
            away = (
                np.abs(values - mean.astype(np.float32)[label]) / spread.astype(np.float32)[label]
            )
            spreads = np.maximum(spreads, away)
        return np.clip((spreads - USUAL_SPREADS) / (ODD_SPREADS - USUAL_SPREADS), 0, 1)

    def _describe(self, row: int, parts: dict[str, Floats]) -> dict[str, Any]:
        found = {name: self[name][row].item() for name in ("item", "number", "label", "annotator")}
        reasons = [r for r, values in parts.items() if values[row] >= 0.35 * REASONS[r]]
        return found | {
            "source": SOURCES[self["source"][row]],
            "reasons": reasons if self["is_open"][row] else [],
            "is_reviewed": not self["is_open"][row],
        }
