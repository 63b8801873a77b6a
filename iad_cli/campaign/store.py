"""A campaign is an SQLite database with the job, the annotators and an append-only log."""

import json
import secrets
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
import numpy as np
from safetensors.numpy import load, save

from iad_cli.campaign.events import Event
from iad_cli.campaign.job import Job
from iad_cli.core.errors import IadError
from iad_cli.core.names import class_key, tidy
from iad_cli.storage import versions
from iad_cli.storage.files import atomic

FILE = "campaign.sqlite"
MAX_NAME = 60

_SCHEMA = f"""
PRAGMA user_version = {versions.CAMPAIGN.version};
CREATE TABLE job (header TEXT NOT NULL, arrays BLOB NOT NULL);
CREATE TABLE annotators (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, key TEXT NOT NULL UNIQUE, token TEXT NOT NULL UNIQUE
);
CREATE TABLE log (
    id INTEGER PRIMARY KEY,
    time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
    question TEXT UNIQUE,
    event TEXT NOT NULL
);
CREATE TRIGGER no_update BEFORE UPDATE ON log BEGIN SELECT RAISE(ABORT, 'append only'); END;
CREATE TRIGGER no_delete BEFORE DELETE ON log BEGIN SELECT RAISE(ABORT, 'append only'); END;
"""


def create_store(folder: Path, job: Job) -> None:
    header, tensors = job.pack()
    arrays = save({name: np.ascontiguousarray(array) for name, array in tensors.items()})
    with (
        _short_errors(folder / FILE),
        atomic(folder / FILE) as partial,
        closing(sqlite3.connect(partial, isolation_level=None)) as database,
    ):
        database.executescript(_SCHEMA)
        database.execute("INSERT INTO job VALUES (?, ?)", (json.dumps(header), arrays))
        database.execute("PRAGMA journal_mode = WAL")  # so that reading holds up no answer


@contextmanager
def open_store(folder: Path) -> Iterator["Store"]:
    path = folder / FILE
    if not path.is_file():
        raise IadError(f"{folder} holds no campaign. `iad campaign init` makes one.")
    with _short_errors(path), closing(sqlite3.connect(path, isolation_level=None)) as database:
        version = database.execute("PRAGMA user_version").fetchone()[0]
        versions.CAMPAIGN.check(path, version)
        database.execute("PRAGMA synchronous = FULL")
        yield Store(database, path, version)


@contextmanager
def _short_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise IadError(f"Cannot use {path}: {error}.") from error


class Store:
    """What is written is on the disk when the call returns."""

    def __init__(self, database: sqlite3.Connection, path: Path, version: int) -> None:
        self._run, self._path, self._version = database.execute, path, version

    def job(self) -> Job:
        header, arrays = self._run("SELECT header, arrays FROM job").fetchone()
        stored = json.loads(header) | {"format_version": self._version}
        return Job.unpack(versions.CAMPAIGN.upgrade(self._path, stored), load(arrays))

    def events(self) -> Iterator[Event]:
        decode = msgspec.json.Decoder(Event).decode
        return (decode(text) for (text,) in self._run("SELECT event FROM log ORDER BY id"))

    def append(self, event: Event, question: str | None) -> None:
        text = msgspec.json.encode(event).decode()
        self._run("INSERT INTO log (question, event) VALUES (?, ?)", (question, text))

    def has_answered(self, question: str) -> bool:
        return bool(self._run("SELECT 1 FROM log WHERE question = ?", (question,)).fetchone())

    def enrol(self, name: str) -> str:
        """Return the token of the annotator with this name, who is added if new."""
        name = tidy(name)
        if not 0 < len(name) <= MAX_NAME or not name.isprintable():
            raise IadError(f"An annotator's name must have 1 to {MAX_NAME} printable characters.")
        row = name, class_key(name), secrets.token_urlsafe(18)
        self._run("INSERT OR IGNORE INTO annotators (name, key, token) VALUES (?, ?, ?)", row)
        return str(self._run("SELECT token FROM annotators WHERE key = ?", row[1:2]).fetchone()[0])

    def annotator(self, token: str) -> int | None:
        row = self._run("SELECT id FROM annotators WHERE token = ?", (token,)).fetchone()
        return row[0] if row else None

    def names(self) -> dict[int, str]:
        return dict(self._run("SELECT id, name FROM annotators ORDER BY id"))

    def tokens(self) -> dict[str, str]:
        return dict(self._run("SELECT name, token FROM annotators ORDER BY id"))
