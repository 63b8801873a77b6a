"""The propagation experiment runs the search and its baselines with a simulated annotator."""

from math import floor
from pathlib import Path

import numpy as np
import pandas as pd

from iad_cli.core.randomness import Stream
from iad_cli.core.records import Dataset, Objects
from iad_cli.datasets.formats.coco_masks import write_coco_masks
from iad_cli.experiments.masks.certify import Certification
from iad_cli.experiments.masks.segment import Segmentation
from iad_cli.experiments.masks.settings import MaskSettings
from iad_cli.experiments.settings import to_keys
from iad_cli.jobs.masks import baselines
from iad_cli.jobs.masks.outcome import Outcome
from iad_cli.jobs.masks.search_audit import Audited, conclude, freeze_audit
from iad_cli.reporting.mask_pages import UNSEEN, MaskPages
from iad_cli.reporting.propagation_runs import (
    AUDITED,
    CERTIFIED,
    DRAW_EACH,
    PROPAGATION,
    TOP_SCORE,
    VERIFY_EACH,
    PropagationRun,
    write_propagation_run,
)
from iad_cli.simulation.mask_metrics import total
from iad_cli.simulation.mask_study import Study
from iad_cli.simulation.pool import Pool

ACCEPTED, GALLERY, VIEWER = "accepted.json", "gallery.html", "tree.html"
CURVE_POINTS = 30


class Propagation:
    def __init__(self, settings: MaskSettings, segmentation: Segmentation) -> None:
        """The paper's method, and its baselines, get only each box's first mask."""
        self.settings, self.key, self.whole = settings, segmentation.key, segmentation.pool
        is_plain = self.whole.masks.prompt is None
        self.pool = self.whole if is_plain else self.whole.take(self.whole.masks.first_choices)
        self.judge = self.pool.judge(settings.k_iou)
        self.ask_whole = self.whole.annotator(settings.annotator, settings.k_iou, settings.seed)
        self.ask = self.ask_whole(self.whole.masks.first_choices).__getitem__
        seeds = [settings.seed, Stream.TREE], [settings.seed, Stream.SEARCH]
        self.study = Study(self.pool.masks, settings.tree, settings.search, *seeds)
        self.audit_size = settings.audit_size
        self.search = self.study.search(settings.most_questions - self.audit_size)
        self.by_score = baselines.by_score(self.pool.masks.scores)

    def run(self, folder: Path) -> PropagationRun:
        s, ask = self.settings, self.ask
        found = self.search.run(ask)
        generator = Stream.AUDIT.generator(s.seed)
        certificate = freeze_audit(self.search, self.audit_size, s.audit.confidence, generator).run(
            ask
        )
        audited = conclude(self.search, certificate, certificate.audited[~ask(certificate.audited)])
        outcomes = {
            PROPAGATION: found,
            **({AUDITED: audited.outcome} if self.audit_size else {}),
            **self._baselines(found),
            **dict(self.study.ablate(ask, len(found.asked)) if s.ablations else ()),
        }
        classes = {method: self.judge.by_class(outcome) for method, outcome in outcomes.items()}
        covered = {method: self.judge.covered(outcome) for method, outcome in outcomes.items()}
        bounds = {AUDITED: audited.bound}
        certification = (
            Certification(s, self.whole, self.search.forest, self.ask_whole)
            if s.certify.precision
            else None
        )
        if certification:
            classes[CERTIFIED] = certification.judge.by_class(certification.outcome)
            covered[CERTIFIED] = certification.judge.covered(certification.outcome)
            bounds[CERTIFIED] = certification.bound
        rows = [
            self._row(method, total(table), covered[method])
            | {"lower_bound": bounds.get(method, np.nan)}
            for method, table in classes.items()
        ]
        if certification:  # a mask in a grid counts as a question, and takes less time
            rows[-1]["hours"] = certification.hours
        rows.insert(3 + bool(self.audit_size), self._draw_each(len(found.asked)))
        named = [
            table.assign(method=method, seed=s.seed, **{"class": self.pool.classes})[table.pool > 0]
            for method, table in classes.items()
        ]
        tables = {
            "results": pd.DataFrame(rows),
            "classes": pd.concat(named),
            "curves": self._curves(found),
        }
        if self.audit_size:
            tables["audit"] = self._audit_table(audited)
        if certification:
            tables["coverage"] = pd.DataFrame(certification.coverage_curves())
        if s.grid:
            tables["grid"] = self.study.grid(self.judge).assign(seed=s.seed)
        run = PropagationRun(to_keys(s), self.key, self.pool.name, tables)
        write_propagation_run(run, folder)
        self._write_viewer(audited.outcome, certification is not None, folder)
        if certification:
            self._save(self.whole, certification.outcome, CERTIFIED, folder)
        else:
            self._save(self.pool, audited.outcome, PROPAGATION, folder)
        return run

    def _baselines(self, found: Outcome) -> dict[str, Outcome]:
        """Verifying gets as many questions as the search used; the top scores get as many masks."""
        return {
            VERIFY_EACH: baselines.verify_each(self.by_score, self.ask, len(found.asked)),
            TOP_SCORE: baselines.top_score(self.by_score, len(found.accepted)),
        }

    def _draw_each(self, questions: int) -> dict[str, object]:
        """Drawn masks are the true ones; the seed set's hours go to drawing too."""
        s = self.settings
        count = min(floor(round(s.hours(questions) * 3600 / s.draw_seconds, 6)), self.pool.objects)
        perfect = dict.fromkeys(("quality", "sq", "precision"), 1.0 if count else np.nan)
        measures = {"pool": len(self.by_score), "questions": 0, "accepted": count, **perfect}
        return self._row(DRAW_EACH, measures, count) | {"hours": count * s.draw_seconds / 3600}

    def _row(self, method: str, measures: dict[str, float], covered: int = 0) -> dict[str, object]:
        hours, objects = self.settings.hours(measures["questions"]), self.pool.objects
        coverage = {"objects": objects, "coverage": covered / objects}
        return {
            "method": method,
            "seed": self.settings.seed,
            "hours": hours,
            **measures,
            **coverage,
        }

    def _curves(self, found: Outcome) -> pd.DataFrame:
        """Show what each method would have had, had the search been stopped early."""
        rows = []
        for step, questions in enumerate(np.linspace(0, len(found.asked), CURVE_POINTS + 1)):
            early = found.until(round(questions))
            for method, outcome in {PROPAGATION: early, **self._baselines(early)}.items():
                rows.append(self._row(method, total(self.judge.by_class(outcome))) | {"step": step})
        return pd.DataFrame(rows)

    def _audit_table(self, audited: Audited) -> pd.DataFrame:
        row = {
            "seed": self.settings.seed,
            "questions": len(audited.certificate.audited),
            "yes": audited.certificate.yes,
            "confidence": self.settings.audit.confidence,
            "lower_bound": audited.bound,
        }
        return pd.DataFrame([row])

    def _pages(self, pool: Pool, outcome: Outcome) -> MaskPages:
        answers = np.full(len(pool.iou), -1)
        answers[outcome.asked] = (self.ask_whole if pool is self.whole else self.ask)(outcome.asked)
        return MaskPages(pool, answers)

    def _write_viewer(self, outcome: Outcome, is_certified: bool, folder: Path) -> None:
        gallery = GALLERY if self.pool.has_pixels else None
        self._pages(self.pool, outcome).write_viewer(
            self.search, outcome.accepted, folder / VIEWER, gallery, is_certified
        )

    def _save(self, pool: Pool, delivered: Outcome, method: str, folder: Path) -> None:
        """Write the masks that a `method` has delivered, and their gallery."""
        pages, rows = self._pages(pool, delivered), delivered.accepted
        if not pool.has_pixels:
            for name in (ACCEPTED, GALLERY):  # an earlier run's
                (folder / name).unlink(missing_ok=True)
            return
        pages.write_gallery(rows, method, folder / GALLERY)
        found = pool.masks
        no = np.zeros(len(rows), dtype=bool)
        objects = Objects(found.image[rows], found.label[rows], np.zeros((len(rows), 4)), no, no)
        ids = pool.ids.take(None, [] if found.prompt is None else found.prompt[rows].tolist())
        dataset = Dataset(pool.name, pool.images, pool.classes, objects, ids=ids)
        extra = {
            "score": found.scores[rows].astype(float).round(5).tolist(),
            "source": np.where(pages.answers[rows] == 1, "verified", UNSEEN[method]).tolist(),
        }
        write_coco_masks(dataset, [found.counts[row] for row in rows], extra, folder / ACCEPTED)
