"""The method `certified`, on generated pools."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from iad_cli.engine.log import MaskAuditPlan
from iad_cli.jobs.masks.audit import Answered, MaskAudit, deliver
from iad_cli.jobs.masks.baselines import verify_every_object
from scripts.trials.certified import PROBABILITIES, case_trial, trial
from tests.generated import write_mask_case


def audit_after(*answers, skipped=()):
    """Read an audit of the masks 0 to 499, whose first have these answers."""
    answer = np.r_[np.array(answers, dtype=int), np.full(500 - len(answers), -1)]
    answered = Answered(answer, 0 * answer, np.isin(np.arange(500), skipped))
    return MaskAudit.read(MaskAuditPlan(0, list(range(500)), 100, 0.5, 0.05), answered)


def test_the_sample_ends_at_its_first_gap_and_a_skip_counts_as_a_no():
    yes = [1] * 60
    found = audit_after(*yes)
    assert (len(found.sample), len(found.unseen), found.most_wrong, found.left) == (60, 440, 45, 40)
    assert audit_after(*yes, skipped=[60]).most_wrong == audit_after(*yes, 0).most_wrong > 45
    later = audit_after(*yes, -1, 0, 0, 0)  # rejections outside the sample never lower the bound
    assert (len(later.sample), len(later.unseen), later.most_wrong) == (60, 437, 45)
    assert (audit_after(-1, *yes).most_wrong, audit_after(*yes, *yes).left) == (440, 0)


def test_the_audits_share_the_room_that_the_correct_masks_leave():
    first, second = (MaskAudit(np.arange(0), np.arange(n, n + 100), 15) for n in (0, 100))

    def after(correct):
        found = deliver([first, second], correct, 0.9)
        return len(found.auto_accepted), found.bound

    assert after(20) == (0, 1)
    assert after(60) == (100, pytest.approx(1 - 15 / 160))
    assert after(110) == (200, pytest.approx(1 - 30 / 310))


@pytest.mark.parametrize("case", ["stricter", "retried"])
def test_the_precision_is_reached_with_a_stricter_person_and_after_failed_audits(case):
    runs = [case_trial(case, seed) for seed in range(12)]
    assert sum(run.auto_accepted > 0 for run, _ in runs) >= 6
    assert sum(precision < 0.9 for _, precision in runs) <= 1


def test_a_bound_that_has_failed_is_reported(iad_ok):
    said = " ".join(iad_ok("propagate", "hydra.run.dir=run").split())
    row = pd.read_csv("run/results.csv").set_index("method").loc["propagation+audit"]
    assert row.precision < row.lower_bound
    assert f"it is {row.lower_bound:.3f}, and the true precision is {row.precision:.3f}" in said
    assert "in up to 5% of runs" in Path("run/propagation.md").read_text()
    assert "true precision" not in iad_ok("propagate", "seed=1")


@pytest.mark.parametrize("score", PROBABILITIES)
def test_the_precision_is_reached_whatever_the_score_says(score):
    runs = [trial(PROBABILITIES[score], seed) for seed in range(6)]
    assert sum(precision < 0.9 for _, precision in runs) <= 1
    for run, precision in runs:
        assert run.bound >= 0.9 if run.auto_accepted else precision == run.bound == 1
        assert len(set(run.outcome.asked)) == len(run.outcome.asked)
    assert sum(len(r.outcome.accepted) for r, _ in runs) > sum(
        len(r.outcome.asked) for r, _ in runs
    )


@pytest.mark.parametrize("budget", [0, 3, 50, 200])
def test_a_budget_holds_with_the_audit_in_it(budget):
    assert len(trial(PROBABILITIES["honest"], 0, budget=budget)[0].outcome.asked) <= budget


def test_what_cannot_be_certified_is_verified():
    run, precision = trial(lambda score: np.full(len(score), 0.4), 0, budget=60)
    assert (run.auto_accepted, precision, len(run.outcome.accepted) > 0) == (0, 1, True)


def test_verifying_each_object_offers_its_next_mask_after_a_no():
    correct, group = np.array([False, True, True, True, False]), np.array([0, 0, 0, 1, 1])
    outcome = verify_every_object(np.array([0.5, 0.9, 0.9, 0.7, 0.9]), group, correct.__getitem__)
    assert (outcome.asked.tolist(), outcome.accepted.tolist()) == ([3, 0, 1], [3, 1])


def test_it_is_a_row_of_the_results_and_its_masks_are_saved(iad_ok, tmp_path):
    given = write_mask_case(tmp_path, images=150)
    said = iad_ok("propagate", *given, "certify.precision=0.8", "k_iou=0.6", "hydra.run.dir=run")
    rows = pd.read_csv("run/results.csv").set_index("method")
    row, saved = (
        rows.loc["certified"],
        pd.DataFrame(json.loads(Path("run/accepted.json").read_text())["annotations"]),
    )
    assert (row.objects, len(saved), set(saved.source)) == (
        300,
        row.accepted,
        {"verified", "unasked"},
    )
    assert row.coverage == pytest.approx(row.accepted * row.precision / 300, abs=1e-4)
    assert row.precision >= row.lower_bound >= 0.8
    assert rows.lower_bound["propagation+audit"] == pd.read_csv("run/audit.csv").lower_bound[0]
    tree, gallery = (Path(f"run/{name}.html").read_text() for name in ("tree", "gallery"))
    assert ("method propagation" in tree, "of the method certified" in tree) == (True, True)
    assert ("method certified" in gallery, "another method's" in gallery) == (True, True)
    ends = pd.read_csv("run/coverage.csv").groupby("method").last()
    assert ends.questions["certified"] < ends.questions["verify-each"] == row.pool
    assert (Path("run/coverage.png").exists(), "could certify no mask" in said) == (True, False)
    said = iad_ok("propagate", *given, "certify.precision=0.999", "k_iou=0.9", "hydra.run.dir=run")
    assert "could certify no mask" in said


def test_masks_that_a_file_has_twice_are_suppressed(iad_ok, tmp_path):
    given = write_mask_case(tmp_path, images=20)
    results = json.loads(Path("masks.json").read_text())
    Path("masks.json").write_text(json.dumps(results + results[:7]))
    assert "above segmenter.nms, dropped: 7" in iad_ok("segment", *given)
    assert "segmenter.nms" not in iad_ok("segment", *given, "segmenter.nms=1")
