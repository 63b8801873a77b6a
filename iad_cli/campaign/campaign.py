"""An opened campaign: its file, and the state that its log gives."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from iad_cli.campaign.boxes import BoxWork
from iad_cli.campaign.events import Event
from iad_cli.campaign.job import MASKS
from iad_cli.campaign.ledger import Ledger
from iad_cli.campaign.masks import MaskWork
from iad_cli.campaign.store import Store, open_store


class Campaign:
    def __init__(self, folder: Path, store: Store) -> None:
        self.folder, self.store, self.job = folder, store, store.job()
        self.ledger = ledger = Ledger(self.job, store.events())
        self.work = MaskWork(ledger) if self.job.kind == MASKS else BoxWork(ledger, folder)

    def record(self, event: Event, question: str | None = None) -> None:
        """The disk comes first: if it fails, nothing has happened."""
        self.store.append(event, question)
        self.ledger.apply(event)


@contextmanager
def open_campaign(folder: Path) -> Iterator[Campaign]:
    with open_store(folder) as store:
        yield Campaign(folder, store)
