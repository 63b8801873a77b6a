"""The audit of masks with a sample of a fixed size, which campaigns of format 3 have stored."""

import numpy as np

from iad_cli.engine.annotations import Annotations
from iad_cli.engine.job_audit import JobAudit
from iad_cli.jobs.masks.audit import Answered, MaskAudit


def read_fixed_audit(audit: JobAudit, annotations: Annotations, answered: Answered) -> MaskAudit:
    """If one person answered all of the sample, their later rejections come off its bound."""
    masks, found = np.array([each.candidate for each in audit.plan.proposals]), audit.certificate
    assert found
    auditors = np.unique(annotations.table["annotator"][list(audit.relies_on())])
    rejected, rest = annotations.rows("rejected"), masks[found.unseen]
    is_auditors = (rejected["annotator"] == auditors[0]) & (len(auditors) == 1)
    rest = np.setdiff1d(rest, rejected["candidate"][is_auditors])
    unseen, wrong = rest[answered.is_open[rest]], len(rest) - found.fewest_correct
    is_refuted = np.count_nonzero(answered.answer[rest] == 0) > wrong
    return MaskAudit(
        masks[found.audited], unseen, len(unseen) if is_refuted else min(wrong, len(unseen))
    )
