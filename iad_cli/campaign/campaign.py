"""An opened campaign: its file, and the state that its log gives."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from iad_cli.campaign.boxes import BoxWork
from iad_cli.campaign.events import Event
from iad_cli.campaign.job import MASKS
from iad_cli.campaign.masks import MaskWork
from iad_cli.campaign.state import CampaignState
from iad_cli.campaign.store import Store, open_store
from iad_cli.campaign.work import Work


class Campaign:
    def __init__(self, folder: Path, store: Store) -> None:
        self.folder, self.store, self.job = folder, store, store.job()
        self.state = state = CampaignState(self.job, store.events())
        self.work: Work = MaskWork(state) if self.job.kind == MASKS else BoxWork(state, folder)

    def record(self, event: Event, question: str | None = None) -> None:
        """The disk comes first: if it fails, nothing has happened."""
        self.store.append(event, question)
        self.state.apply(event)

    def begin_due_audit(self) -> None:
        """Log the audit that learning has proposed, if any. Only the server may do this."""
        if isinstance(self.work, BoxWork) and (audit := self.work.due_audit()):
            self.record(audit)


@contextmanager
def open_campaign(folder: Path) -> Iterator[Campaign]:
    with open_store(folder) as store:
        yield Campaign(folder, store)
