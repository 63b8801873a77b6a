"""Each kind of stored file has its own version, and migrations that lead up to it.

To change a format, write a function in `migrations` that takes the last version's header to the
new one's, and add it to the kind's list here. That raises the version.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from iad_cli.core.errors import IadError
from iad_cli.storage import migrations

Header = dict[str, Any]


@dataclass(frozen=True)
class StoredFormat:
    migrations: tuple[Callable[[Header], Header], ...] = ()
    """The first takes a header of version 1 to version 2, and so on."""

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def stamp(self, header: Header) -> Header:
        """Return a header that is ready to be written."""
        return {"format_version": self.version, **header}

    def check(self, path: Path, found: object) -> int:
        """Return the version that was `found` in a file, if this release can read it."""
        if type(found) is not int or not 1 <= found <= self.version:
            raise IadError(
                f"{path} has format version {found}, and this release reads up to version"
                f" {self.version}. Upgrade iad to open it."
            )
        return found

    def upgrade(self, path: Path, header: Header) -> Header:
        """Return the header of the file at `path` as this release would have written it."""
        found = self.check(path, header.get("format_version"))
        for migrate in self.migrations[found - 1 :]:
            header = migrate(header)
        return header | {"format_version": self.version}


AGENT = StoredFormat((migrations.agent_1_to_2,))
CHECKPOINT = StoredFormat((migrations.checkpoint_1_to_2, migrations.checkpoint_2_to_3))
CAMPAIGN = StoredFormat(
    (
        migrations.campaign_1_to_2,
        migrations.campaign_2_to_3,
        migrations.campaign_3_to_4,
        migrations.campaign_4_to_5,
    )
)
PAIR_MODEL = StoredFormat(
    (migrations.learnt_1_to_2, migrations.learnt_2_to_3, migrations.drop_audit)
)
OBJECT_MODEL = StoredFormat((migrations.drop_audit,))
CANDIDATES = StoredFormat()
RECORDING = StoredFormat()
SNAPSHOT = StoredFormat()
COPIES = StoredFormat()
PROPOSALS = StoredFormat()
POOL = StoredFormat((migrations.pool_1_to_2, migrations.pool_2_to_3))
EPISODES = StoredFormat()
PLAN = StoredFormat()
SWEEP = StoredFormat()
RUNS = {
    "dialogs": StoredFormat(),
    "retraining": StoredFormat(),
    "propagation": StoredFormat((migrations.propagation_1_to_2,)),
    "every-object": StoredFormat(),
}
"""The formats of run.json and the tables beside it, by the run's kind."""
