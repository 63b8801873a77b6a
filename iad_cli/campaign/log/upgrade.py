"""The upgrade of a campaign's database from any earlier format."""

import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path

import msgspec
from safetensors.numpy import load

from iad_cli.campaign.log import pairs_to_objects, schema
from iad_cli.campaign.log.events import OWNER_NAME
from iad_cli.campaign.log.migration import LogMigration
from iad_cli.campaign.spec.job_spec import JobSpec
from iad_cli.core.progress import track
from iad_cli.engine.log import Entry
from iad_cli.storage import versions


def upgrade_tables(database: sqlite3.Connection, path: Path, version: int) -> None:
    """Upgrade the database at `path`. Versions 1 and 2 held the job in one row."""
    with schema.transaction(database):
        if version < 3:
            text, arrays = database.execute("SELECT header, arrays FROM job").fetchone()
            header, tensors = json.loads(text), load(arrays)
            database.execute("DROP TABLE job")
            schema.add_tables_of_3(database)
        else:
            header, tensors = schema.read_job(database)
        database.execute(
            "UPDATE OR IGNORE annotators SET name = name || ?2, key = key || ?2 WHERE key = ?1",
            (OWNER_NAME, " (annotator)"),
        )
        is_converted = bool(header["settings"]["campaign"].get("every_object"))
        header = versions.CAMPAIGN.upgrade(path, header | {"format_version": version})
        _upgrade_log(
            database, LogMigration(JobSpec.unpack(header, tensors, path.parent)), is_converted
        )
        if is_converted:
            header, tensors = pairs_to_objects.convert_job(header, tensors)
        schema.write_job(database, header, tensors)


def _upgrade_log(database: sqlite3.Connection, migration: LogMigration, is_converted: bool) -> None:
    def entries() -> Iterator[tuple[str | None, str | None, Entry | None]]:
        old = database.execute("SELECT id, time, question, event FROM old_log ORDER BY id")
        (count,) = database.execute("SELECT count(*) FROM old_log").fetchone()
        for _ in track(range(count), "Upgrading the campaign"):
            number, time, request, text = old.fetchone()
            for place, entry in enumerate(migration.convert(number, text)):
                entry.number, image = 0, migration.spec.items.image
                new = pairs_to_objects.convert_entry(entry, image) if is_converted else entry
                yield time, None if place else request, new
        for last in pairs_to_objects.last_entries(migration) if is_converted else ():
            yield None, None, last

    for statement in (
        *("DROP TRIGGER no_update", "DROP TRIGGER no_delete", "DELETE FROM shown"),
        *("ALTER TABLE log RENAME TO old_log", *schema.LOG),
    ):
        database.execute(statement)
    rows = ((*row, msgspec.json.encode(entry).decode()) for *row, entry in entries() if entry)
    insert = "INSERT INTO log (time, question, event) VALUES (coalesce(?, CURRENT_TIMESTAMP), ?, ?)"
    database.executemany(insert, rows)
    database.execute("DROP TABLE old_log")
