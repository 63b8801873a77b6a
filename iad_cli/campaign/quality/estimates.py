"""Estimates of the labels' precision and recall, from the checks and from second looks.

Somebody who misses a share q of the spoilt proposals lets q / (1 - q) wrong ones pass for each
that they catch, and likewise for the objects that they overlook. The rates are sampled from their
posteriors, and then the numbers of errors. As in Clopper and Pearson's interval, each end has its
own prior: one prior's bias would add up over the people and their rates.
"""

from dataclasses import dataclass

import numpy as np

from iad_cli.campaign.quality.marks import BY_HAND
from iad_cli.campaign.quality.records import Marks, Records, total
from iad_cli.campaign.quality.sequential import RULES
from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.engine.annotations import ACCEPTED, ADDED, AUTOMATIC, KEPT, NOBODY, OWNER, SOURCES
from iad_cli.engine.job import Job, Status
from iad_cli.jobs.masks.job import MaskJob

LEVEL, SAMPLES = 0.95, 1000
MOST_TRIALS = 4
"""Errors cluster in images, so one weighs as this many trials at most."""
MIN_TRIALS, MOST_UNKNOWN = 5, 0.1
"""There is no estimate if more than this share of the labels is by people with fewer trials."""


@dataclass(frozen=True)
class _Cells:
    """The annotations of each of K pairs of an annotator and a class.

    Attributes:
        counts: (K, S) How many have each source. What the owner has approved counts as theirs.
    """

    annotator: Ints
    label: Ints
    counts: Ints

    @classmethod
    def of(cls, job: Job) -> "_Cells":
        annotations, classes = job.state.annotations, len(job.items.classes)
        table, chosen = annotations.table, annotations.in_result(*KEPT, "rejected")
        if job.whole_images:
            chosen &= annotations.completed[table["item"].clip(0)]
            chosen &= ~annotations.in_result("existing") | table["approved"]
        who = np.where(table["approved"], OWNER, table["annotator"])[chosen].astype(int)
        keys = ((who - OWNER) * classes + table["label"][chosen]) * len(SOURCES)
        counts = np.bincount(
            keys + table["source"][chosen], minlength=keys.max(initial=0) + len(SOURCES)
        )
        counts = counts.reshape(-1, len(SOURCES))
        cells = np.flatnonzero(counts.any(axis=1))
        return cls(cells // classes + OWNER, cells % classes, counts[cells])

    def count(self, *sources: str) -> Ints:
        return np.asarray(self.counts[:, [SOURCES.index(each) for each in sources]].sum(axis=1))


class _Sampler:
    """Samples the errors in each cell. With `doubts`, it takes what is unclear to be an error.

    Attributes:
        wrong: (SAMPLES, K) The wrong boxes or masks.
        lacking: (SAMPLES, K) The objects that have no right box.
        unknown: (K,) Whether too little is known of its annotator.
    """

    def __init__(self, records: Records, cells: _Cells, doubts: bool) -> None:
        self.doubts, self.prior = doubts, 0.5 if doubts else 1e-9
        self.records, self.cells, self.generator = records, cells, np.random.default_rng(0)
        self.wrong, self.lacking = np.zeros((2, SAMPLES, len(cells.label)))
        self.unknown = np.zeros(len(cells.label), dtype=bool)
        for annotator in np.unique(cells.annotator[cells.annotator > 0]).tolist():
            self._sample_person(annotator, cells.annotator == annotator)
        self._sample_unseen(cells.annotator == NOBODY)

    def _sample_person(self, annotator: int, own: Bools) -> None:
        marks, cells, random = self.records.standing(annotator), self.cells, self.generator
        refused = self.records.of(annotator).caught
        accepted = {
            "verify": cells.count("verified", "relabelled"),
            "review": cells.count("reviewed"),
        }
        passed = np.zeros((SAMPLES, own.sum()))
        for kind, counts in accepted.items():
            share = refused.get(kind, 0) / max(sum(refused.values()), 1)
            caught = share * cells.count("rejected", "relabelled")[own]
            passed += np.minimum(
                self._missed(self._rate(marks, kind), caught, counts[own]), counts[own]
            )
        # A second look also finds errors that are less clear, and some that are none.
        failed, trials = total(marks, "passed")
        seen = failed / max(trials, 1) * (1 if self.doubts else 0.5)
        passed = np.maximum(
            passed, random.binomial(cells.count(*ACCEPTED)[own], seen, passed.shape)
        )
        # Where two boxes differ, both may be right or, if they fail `draw`, the other be wrong.
        is_strict = self.doubts or not total(marks, "draw")[1]
        inexact = self._rate(marks, "inexact" if is_strict else "draw") / (1 if self.doubts else 2)
        loose = random.binomial(cells.count(*BY_HAND)[own], inexact)
        added, rate = cells.count(*ADDED)[own], self._rate(marks, "overlook", "unfound")
        overlooked = self._missed(rate, added, cells.count(*KEPT)[own])
        # A wrong proposal that has passed may be on no object.
        self.wrong[:, own] = passed + loose
        self.lacking[:, own] = self.doubts * passed + loose + overlooked
        self.unknown[own] = total(marks, *RULES, "inexact", most=MOST_TRIALS)[1] < MIN_TRIALS

    def _sample_unseen(self, own: Bools) -> None:
        """Auto-accepted results are as good as their audits' samples, whose errors may pass too."""
        answers = self.records.job.audit_answers()
        self.unknown[own] = not answers
        if not (answers and own.any()):
            return
        annotations, random = self.records.job.state.annotations, self.generator
        auditors = np.unique(annotations.table["annotator"][[id for id, _ in answers]]).tolist()
        marks = [each for auditor in auditors for each in self.records.standing(auditor)]
        right = sum(is_right for _, is_right in answers)
        rate = self._beta(len(answers) - right, len(answers))
        rate = rate / (1 - self._rate(marks, "verify", "review"))
        wrong = random.binomial(self.cells.count(*AUTOMATIC)[own], rate.clip(max=1))
        self.wrong[:, own], self.lacking[:, own] = wrong, self.doubts * wrong

    def _rate(self, marks: list[Marks], *keys: str) -> Floats:
        return self._beta(*total(marks, *keys, most=MOST_TRIALS))

    def _beta(self, failed: float, trials: float) -> Floats:
        shapes = failed + self.prior, trials - failed + 1 - self.prior
        return self.generator.beta(*shapes, (SAMPLES, 1)).clip(max=0.999)

    def _missed(self, rate: Floats, caught: Floats | Ints, sizes: Ints) -> Ints:
        """Sample the errors that were missed. The prior is shared by the cells' `sizes`."""
        shape = caught + self.prior * sizes / max(sizes.sum(), 1)
        return self.generator.poisson(self.generator.gamma(shape, rate / (1 - rate)))


def estimate_quality(records: Records, names: dict[int, str]) -> Status:
    """Return the precision and the recall: in all, by class, and by the annotators with `names`.

    Each is an estimate with its interval, or None where too little is known.
    """
    job, cells = records.job, _Cells.of(records.job)
    sides, kept = [_Sampler(records, cells, doubts) for doubts in (True, False)], cells.count(*KEPT)
    has_objects = isinstance(job, MaskJob) and job.offers.boxes is not None

    def figures(chosen: Bools, objects: int = 0) -> Status:
        labels = kept[chosen].sum()
        if not labels or kept[chosen & sides[0].unknown].sum() > MOST_UNKNOWN * labels:
            return {"precision": None, "recall": None}
        right = labels - np.array([each.wrong[:, chosen].sum(axis=1) for each in sides])
        recall = right / objects if has_objects and objects else None
        if job.whole_images:
            lacking = np.array([each.lacking[:, chosen].sum(axis=1) for each in sides])
            recall = right / np.maximum(right + lacking, 1)
        return {"precision": _interval(right / labels), "recall": _interval(recall)}

    marks = [each for annotator in names for each in records.standing(annotator)]
    return figures(kept >= 0, len(job.items)) | {
        "level": LEVEL,
        "checks": round(total(marks, "verify", "review", "overlook")[1]),
        "second_looks": sum("differ" in each.tally for each in marks),
        "classes": {
            name: figures(cells.label == label, int((job.items.label == label).sum()))
            for label, name in enumerate(job.items.classes)
        },
        "annotators": {name: figures(cells.annotator == key) for key, name in names.items()},
    }


def _interval(samples: Floats | None) -> Status | None:
    """Take (2, SAMPLES) values, with and without doubts. The ends are rounded outwards."""
    if samples is None:
        return None
    low = np.quantile(1000 * samples[0], (1 - LEVEL) / 2)
    middle, high = np.quantile(1000 * samples[1], [0.5, (1 + LEVEL) / 2])
    ends = np.round(middle), np.floor(low), np.ceil(high)
    return {
        name: float(end) / 1000 for name, end in zip(("estimate", "low", "high"), ends, strict=True)
    }
