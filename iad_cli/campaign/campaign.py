"""An opened campaign: its database, and the job and the team that its log gives."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from msgspec import Struct

from iad_cli.campaign.kinds.table import KINDS
from iad_cli.campaign.log import snapshot
from iad_cli.campaign.log.events import OWNER_NAME, Update
from iad_cli.campaign.log.store import Store, open_store
from iad_cli.campaign.log.team import Member, Team
from iad_cli.campaign.quality.profiles import measure_profile
from iad_cli.campaign.quality.records import Record, Records
from iad_cli.engine.annotations import KEPT, NOBODY, OWNER
from iad_cli.engine.job_state import JobState, Summary
from iad_cli.engine.log import Entry
from iad_cli.engine.times import Profile
from iad_cli.storage.files import digest


class _State(Struct):
    job: Summary
    team: Team
    records: dict[int, Record]


class OpenCampaign:
    """A campaign in `folder`, whose models run on `device`.

    Attributes:
        is_outdated: Whether the stored job has been updated since. It then takes in no more.
    """

    def __init__(self, folder: Path, store: Store, device: str = "auto") -> None:
        self._opened_at, self.is_outdated = store.last_number(), False
        self.folder, self.store, self.spec = folder, store, store.spec()
        self.job = job = KINDS[self.spec.kind].open(self.spec, folder, device)
        found = snapshot.read_snapshot(folder, store, _State)
        state, rows = found or (_State(Summary(), Team(), {}), None)
        job.state = JobState(len(job.items), state.job, rows)
        self.annotations, self.team, self._state = job.state.annotations, state.team, state
        job.is_live, job.held = True, lambda: self.team.held(self.annotations)
        self.records = Records(job, self.spec, self.team, state.records)
        self._saved_at = self.applied
        self.catch_up()
        self.save_snapshot()

    @property
    def applied(self) -> int:
        return self.job.state.summary.applied

    @property
    def awaits_masks(self) -> bool:
        """Whether all boxes are done, and masks are to follow."""
        if not self.spec.mask_settings or not self.job.is_done:
            return False
        boxed = self.annotations.rows(*KEPT)["item"]
        return bool(self.annotations.ended_as("finished")[boxed].any())

    def names(self) -> dict[int, str]:
        """Return the name behind each number that an annotation may have as its annotator."""
        return self.store.names() | {NOBODY: "", OWNER: OWNER_NAME}

    def is_stopped(self, person: Member) -> bool:
        return person.is_stopped(self.spec.settings.controls.tries)

    def profile(self, annotator: int, method: str = "") -> Profile:
        time = self.team.people.get(annotator, Member()).time
        found = measure_profile(self.job.profile, time, self.records.standing(annotator))
        return replace(found, method=method)

    def generator(self, *about: int) -> np.random.Generator:
        """Return random numbers that follow from some others, and that no annotator can foresee."""
        return np.random.default_rng(list(digest(self.store.owner_token(), *about).encode()))

    def suspects(self) -> set[int]:
        """Return the annotators who are stopped, whose remaining work needs a review."""
        return {key for key, person in self.team.people.items() if self.is_stopped(person)}

    def hand_links_to(self, store: Store) -> None:
        """Give another stage everybody's link, unless they are stopped."""
        store.take_links(self.store)
        for annotator in self.suspects():
            store.void_link(annotator)

    def catch_up(self) -> None:
        """Apply what the log has gained, which another process may have written."""
        for entry in self.store.entries(self.applied):
            if isinstance(entry, Update) and entry.number > self._opened_at:
                self.is_outdated = True
                return
            self.job.state.apply(entry)
            self.team.apply(entry, self.annotations)
            self.records.apply(entry)

    def record(self, *entries: Entry, request: str | None = None) -> None:
        """Log all these entries or none, the last under the id by which a repeat is known."""
        self._append(entries, request)
        self.settle()

    def settle(self) -> None:
        """Log what the job does by itself: auto-accepting, and beginning an audit."""
        while not self.is_outdated and (entry := self.job.due()):
            self._append((entry,), None)

    def save_snapshot(self) -> None:
        if self.applied - self._saved_at >= snapshot.EVERY and not self.store.is_copy:
            self._saved_at, rows = self.applied, self.annotations.table
            snapshot.write_snapshot(self.folder, self.store, self.applied, self._state, rows)

    def _append(self, entries: tuple[Entry, ...], request: str | None) -> None:
        """The disk comes first: if it fails, nothing has happened."""
        try:
            self.store.append(entries, self.applied, request)
        finally:
            self.catch_up()


@contextmanager
def open_campaign(folder: Path, device: str = "auto") -> Iterator[OpenCampaign]:
    """Open a campaign to change it."""
    with open_store(folder) as store:
        campaign = OpenCampaign(folder, store, device)
        while step := campaign.job.auto_accept():
            campaign.record(step)
        yield campaign


@contextmanager
def read_campaign(folder: Path, device: str = "auto") -> Iterator[OpenCampaign]:
    """Open a campaign as it is now. Auto-accepting that was cut off is done in memory."""
    with open_store(folder, read_only=True) as store:
        campaign = OpenCampaign(folder, store, device)
        while step := campaign.job.auto_accept():
            campaign.job.apply(step)
        yield campaign
