"""The annotations of pairs as a transcript of the paper's dialogs."""

import numpy as np

from iad_cli.core.arrays import owners
from iad_cli.core.matching import Matcher
from iad_cli.engine.annotations import KEPT, Rows, has_source
from iad_cli.engine.dialogs.questions import ACCEPT, DRAW, NO_PROPOSAL, VERIFY, Transcript
from iad_cli.engine.dialogs.series import Series
from iad_cli.engine.dialogs.state import SAME_BOX


def to_transcript(rows: Rows, series: Series | None = None) -> Transcript:
    """Return kept and refused boxes as answers, each with its proposal in a `series` if given."""
    drawn, pair = has_source(rows, "drawn", "mended"), rows["item"].astype(int)
    action = np.select([drawn, has_source(rows, "unasked")], [DRAW, ACCEPT], VERIFY)
    proposal = np.full(len(rows), NO_PROPOSAL)
    if series is not None:
        match = Matcher(series.boxes, owners(series.offsets), len(series.labels))
        overlap, found = match(rows["box"], pair)
        proposal = np.where(overlap > SAME_BOX, found, NO_PROPOSAL)
    accepted = has_source(rows, *KEPT) & ~drawn
    return Transcript(pair, action, proposal, accepted, drawn, rows["box"], rows["seconds"])
