"""An opened campaign: its file, and the state that its log gives."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from iad_cli.campaign.agreement import Agreement
from iad_cli.campaign.boxes import BoxWork
from iad_cli.campaign.events import NOBODY, OWNER, OWNER_NAME, Event
from iad_cli.campaign.job import OBJECTS
from iad_cli.campaign.masks.certified import CertifiedWork
from iad_cli.campaign.masks.propagated import PropagatedWork
from iad_cli.campaign.objects.work import ObjectWork
from iad_cli.campaign.settings import MaskCampaignSettings
from iad_cli.campaign.state import CampaignState
from iad_cli.campaign.store import Store, open_store
from iad_cli.campaign.work import Work


class Campaign:
    def __init__(self, folder: Path, store: Store) -> None:
        self.folder, self.store, self.job = folder, store, store.job()
        self.state = CampaignState(self.job)
        self.annotations = self.state.annotations
        self.catch_up()
        self.work = _work_of(self.state, folder)
        self.agreement = Agreement(self.work)

    def names(self) -> dict[int, str]:
        """Return the name behind each number that an entry may have as its annotator."""
        return self.store.names() | {NOBODY: "", OWNER: OWNER_NAME}

    def suspects(self) -> set[int]:
        """Return the annotators whose work needs a review: the stopped, and the singled out."""
        stopped = {
            key for key, person in self.state.people.items() if self.state.is_stopped(person)
        }
        return stopped | self.agreement.singled_out()

    def catch_up(self) -> None:
        """Take in what the log has gained, which another process may have written."""
        for event in self.store.events(self.state.applied):
            self.state.apply(event)

    def record(self, *events: Event, request: str | None = None) -> None:
        """Log all these events or none. The disk comes first: if it fails, nothing has happened.

        The last one is kept under the id of its `request`, by which a repeat is known.
        """
        try:
            self.store.append(events, self.state.applied, request)
        finally:
            self.catch_up()

    def begin_due_audit(self) -> None:
        """Log the audit that learning has proposed, if any. Only the server may do this."""
        if audit := self.work.due_audit():
            self.record(audit)


@contextmanager
def open_campaign(folder: Path, read_only: bool = False) -> Iterator[Campaign]:
    with open_store(folder, read_only) as store:
        yield Campaign(folder, store)


def _work_of(state: CampaignState, folder: Path) -> Work:
    if isinstance(settings := state.job.settings, MaskCampaignSettings):
        return (CertifiedWork if settings.certify.precision else PropagatedWork)(state, folder)
    return (ObjectWork if state.job.kind == OBJECTS else BoxWork)(state, folder)
