"""A campaign is an SQLite database with the job, the annotators and an append-only log."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec
from safetensors import SafetensorError

from iad_cli.campaign import schema
from iad_cli.campaign.events import Event
from iad_cli.campaign.job import Job
from iad_cli.core.errors import IadError
from iad_cli.core.names import class_key, tidy
from iad_cli.storage import versions
from iad_cli.storage.files import atomic

FILE = "campaign.sqlite"
MAX_NAME = 60

_decode = msgspec.json.Decoder(Event).decode


class StorageError(IadError):
    """The database could not be used. Nothing has changed, and a later try may succeed."""


def create_store(folder: Path, job: Job) -> None:
    path = folder / FILE
    with _short_errors(path), atomic(path) as partial, _connect(partial) as database:
        schema.create_tables(database, *job.pack())
        database.execute("PRAGMA journal_mode = WAL")  # so that reading holds up no answer


def require_campaign(folder: Path) -> Path:
    """Return the file of the campaign in a folder."""
    if not (folder / FILE).is_file():
        raise IadError(f"{folder} holds no campaign. `iad campaign init` makes one.")
    return folder / FILE


@contextmanager
def open_store(folder: Path, read_only: bool = False) -> Iterator["Store"]:
    """Open a campaign. One of an older version is upgraded, on the disk only if it may change."""
    path = require_campaign(folder)
    with _connect(path) as database, _connect(":memory:") as copy:
        with _short_errors(path):
            is_old = _version(database, path) < versions.CAMPAIGN.version
            database.execute("PRAGMA synchronous = FULL")
            if is_old and read_only:
                database.backup(copy)
                schema.upgrade_tables(copy, path, _version(copy, path))
            elif is_old:
                _upgrade(database, path)
        yield Store(copy if is_old and read_only else database, path)


def _upgrade(database: sqlite3.Connection, path: Path) -> None:
    """Keep a backup first. A kill leaves either version whole."""
    with schema.transaction(database):
        if (version := _version(database, path)) < versions.CAMPAIGN.version:
            backup = path.with_name(f"{path.stem}.version-{version}{path.suffix}")
            with atomic(backup) as partial, _connect(path) as old, _connect(partial) as new:
                old.backup(new)
            schema.upgrade_tables(database, path, version)


def _version(database: sqlite3.Connection, path: Path) -> int:
    version, page = (
        database.execute(f"PRAGMA {k}").fetchone()[0] for k in ("user_version", "page_size")
    )
    if not version or path.stat().st_size % page:
        raise _damaged(path, "it is cut short")
    return versions.CAMPAIGN.check(path, version)


def _connect(path: Path | str) -> AbstractContextManager[sqlite3.Connection]:
    with _short_errors(Path(path)):
        return closing(sqlite3.connect(path, isolation_level=None))


def _damaged(path: Path, reason: object) -> IadError:
    return IadError(
        f"{path} is damaged: {reason}. Copy the campaign's folder again, whole and with its server"
        " stopped, or restore a backup. Failing that, the sqlite3 program's .recover may save the"
        " log."
    )


@contextmanager
def _short_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (sqlite3.OperationalError, sqlite3.IntegrityError) as error:
        is_disk = error.sqlite_errorname.startswith(("SQLITE_FULL", "SQLITE_IOERR"))
        cause = "its disk is full or failing" if is_disk else error
        raise StorageError(f"Cannot use {path}: {cause}.") from error
    except (sqlite3.DatabaseError, SafetensorError, msgspec.DecodeError, ValueError) as error:
        raise _damaged(path, error) from error


class Store:
    """What is written is on the disk when the call returns."""

    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        self._database, self._path = database, path

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with _short_errors(self._path), schema.transaction(self._database):
            yield

    def job(self) -> Job:
        with _short_errors(self._path):
            return Job.unpack(*schema.read_job(self._database))

    def events(self, after: int = 0) -> Iterator[Event]:
        """Yield the log's events, from the one `after` a number."""
        with _short_errors(self._path):
            rows = self._database.execute("SELECT id, event FROM log WHERE id > ?", (after,))
            for number, text in rows:
                event = _decode(text)
                event.number = number
                yield event

    def append(self, events: Sequence[Event], after: int, request: str | None) -> None:
        """Append events, unless another process has written since the row `after`."""
        with self.transaction():
            if self._run("SELECT 1 FROM log WHERE id > ?", after):
                raise StorageError("The campaign was changed just now. Try again.")
            for event in events:
                row = request if event is events[-1] else None, msgspec.json.encode(event).decode()
                self._run("INSERT INTO log (question, event) VALUES (?, ?)", *row)

    def event_of(self, request: str) -> Event | None:
        """Return what was logged for the request, such as a question, with this id."""
        rows = self._run("SELECT event FROM log WHERE question = ?", request)
        return _decode(rows[0][0]) if rows else None

    def shown(self) -> list[tuple[int, int, str]]:
        """Return each annotator, with the turn and the question that they were shown last."""
        return self._run("SELECT annotator, turn, question FROM shown")

    def note_shown(self, annotator: int, turn: int, question: str) -> None:
        """This outlasts the process, and is not worth waiting for the disk."""
        self._run("PRAGMA synchronous = NORMAL")
        try:
            self._run("REPLACE INTO shown VALUES (?, ?, ?)", annotator, turn, question)
        finally:
            self._run("PRAGMA synchronous = FULL")

    def enrol(self, name: str) -> str:
        """Return the token of the annotator with this name, who is added if new."""
        name = tidy(name)
        if not 0 < len(name) <= MAX_NAME or not name.isprintable():
            raise IadError(f"An annotator's name must have 1 to {MAX_NAME} printable characters.")
        row = name, class_key(name), schema.new_token()
        self._run("INSERT OR IGNORE INTO annotators (name, key, token) VALUES (?, ?, ?)", *row)
        return str(self._run("SELECT token FROM annotators WHERE key = ?", row[1])[0][0])

    def annotator(self, token: str) -> int | None:
        rows = self._run("SELECT id FROM annotators WHERE token = ?", token)
        return rows[0][0] if rows else None

    def names(self) -> dict[int, str]:
        return dict(self._run("SELECT id, name FROM annotators ORDER BY id"))

    def tokens(self) -> dict[str, str]:
        return dict(self._run("SELECT name, token FROM annotators ORDER BY id"))

    def _run(self, statement: str, *values: object) -> list[Any]:
        with _short_errors(self._path):
            return self._database.execute(statement, values).fetchall()
