"""A campaign is an SQLite database with the job, the annotators and an append-only log."""

import os
import shutil
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import msgspec
from safetensors import SafetensorError

from iad_cli.campaign.log import schema
from iad_cli.campaign.log.events import OWNER_NAME, Admit, Event
from iad_cli.campaign.log.upgrade import upgrade_tables
from iad_cli.campaign.spec.job_spec import JobSpec
from iad_cli.core.errors import IadError
from iad_cli.core.names import class_key, tidy
from iad_cli.engine.log import Entry, Step
from iad_cli.storage import versions
from iad_cli.storage.files import atomic, digest, make_private

FILE = "campaign.sqlite"
MASKS = "masks"
"""The folder within a campaign of boxes that holds the masks which follow them."""
BOXING = "boxing"
"""A file of this name says that new photos get their boxes first, while the masks wait."""
MAX_NAME = 60
_REVOKED = "/"
"""A token that starts with this is in no link."""
_UNSEEN = dict.fromkeys(map(ord, "\u200c\u200d\u200e\u200f\u061c"))
"""Joiners and marks of direction, which belong in names and do not tell two apart."""

_DISK_FAULTS = "SQLITE_FULL", "SQLITE_IOERR"

_decode = msgspec.json.Decoder(Event).decode


class StorageError(IadError):
    """The database could not be used. Nothing has changed, and a later try may succeed."""


def create_store(folder: Path, spec: JobSpec, entries: Iterable[Entry] = ()) -> None:
    """Store a job with the first `entries` of its log, whole or not at all."""
    path = folder / FILE
    folder.mkdir(parents=True, exist_ok=True)
    make_private(folder)
    with _short_errors(path), atomic(path) as partial, _connect(partial) as database:
        make_private(partial)
        schema.create_tables(database, *spec.pack())
        Store(database, path, False).append(list(entries), 0, None)
        database.execute("PRAGMA journal_mode = WAL")  # so that reading holds up no answer


def current_stage(folder: Path) -> Path:
    """Return the folder that people work on: a campaign's own, or that of its masks."""
    has_masks = (folder / MASKS / FILE).is_file() and not (folder / BOXING).exists()
    return folder / MASKS if has_masks else folder


def require_campaign(folder: Path, to_change: bool = False) -> Path:
    """Return the file of the campaign in a folder."""
    if not (folder / FILE).is_file():
        raise IadError(f"{folder} holds no campaign. `iad campaign init` makes one.")
    if to_change and not _is_writable(folder / FILE):
        raise IadError(f"{folder} is read-only. Only `status` and `export` work on it.")
    return folder / FILE


@contextmanager
def open_store(folder: Path, read_only: bool = False) -> Iterator["Store"]:
    """Open a campaign. One of an older version is upgraded, on the disk only if it may change."""
    path = require_campaign(folder, to_change=not read_only)
    for each in (folder, *folder.glob("campaign.*sqlite*")):  # they hold everybody's link
        make_private(each)
    with (
        _readable(path) as file,
        _connect(file, _lacks_room(file) if read_only else False) as database,
        _connect(":memory:") as copy,
    ):
        with _short_errors(path):
            is_old = _version(database, path) < versions.CAMPAIGN.version
            database.execute("PRAGMA synchronous = FULL")
            if is_old and read_only:
                database.backup(copy)
                upgrade_tables(copy, path, _version(copy, path))
            elif is_old:
                _upgrade(database, path)
        is_copy = is_old and read_only
        yield Store(copy if is_copy else database, path, is_copy)


def _is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


@contextmanager
def _readable(path: Path) -> Iterator[Path]:
    """Yield the database, or a copy of a read-only one: even a reader writes an index beside it."""
    if _is_writable(path):
        yield path
        return
    with TemporaryDirectory() as folder:
        for file in (path, *path.parent.glob(f"{FILE}-wal")):
            shutil.copyfile(file, Path(folder, file.name))
        yield Path(folder, FILE)


def _upgrade(database: sqlite3.Connection, path: Path) -> None:
    """Keep a backup first. A kill leaves either version whole."""
    with schema.transaction(database):
        if (version := _version(database, path)) < versions.CAMPAIGN.version:
            backup = path.with_name(f"{path.stem}.version-{version}{path.suffix}")
            with atomic(backup) as partial, _connect(path) as old, _connect(partial) as new:
                make_private(partial)
                old.backup(new)
            upgrade_tables(database, path, version)


def _version(database: sqlite3.Connection, path: Path) -> int:
    version, page = (
        database.execute(f"PRAGMA {k}").fetchone()[0] for k in ("user_version", "page_size")
    )
    if not version or path.stat().st_size % page:
        raise _damaged(path, "it is cut short")
    return versions.CAMPAIGN.check(path, version)


def _connect(path: Path | str, alone: bool = False) -> AbstractContextManager[sqlite3.Connection]:
    """A connection that is `alone` keeps the log's index in memory, and so writes no file."""
    with _short_errors(Path(path)):
        database = sqlite3.connect(path, isolation_level=None)
        database.execute("PRAGMA fullfsync = ON")  # macOS's fsync leaves data in the drive's cache
        if alone:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
    return closing(database)


def _lacks_room(path: Path) -> bool:
    """Tell whether the disk is too full even for the index that readers share."""
    try:
        with _connect(path) as database:
            database.execute("PRAGMA user_version")
    except sqlite3.Error as error:
        return error.sqlite_errorname.startswith(_DISK_FAULTS)
    return False


def _numbered(number: int, text: str) -> Entry:
    entry: Entry = _decode(text)
    entry.number = number
    return entry


def _key(name: str) -> str:
    return class_key(name.translate(_UNSEEN))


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
        is_disk = error.sqlite_errorname.startswith(_DISK_FAULTS)
        cause = "its disk is full or failing" if is_disk else error
        raise StorageError(f"Cannot use {path}: {cause}.") from error
    except (sqlite3.DatabaseError, SafetensorError, msgspec.DecodeError, ValueError) as error:
        raise _damaged(path, error) from error


class Store:
    """A campaign's database, or an upgraded copy in memory. A write is on the disk at once."""

    def __init__(self, database: sqlite3.Connection, path: Path, is_copy: bool = False) -> None:
        self._database, self._path, self.is_copy = database, path, is_copy

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with _short_errors(self._path), schema.transaction(self._database):
            yield

    def spec(self) -> JobSpec:
        with _short_errors(self._path):
            return JobSpec.unpack(*schema.read_job(self._database), self._path.parent)

    def entries(self, after: int = 0) -> Iterator[Entry]:
        """Yield the log's entries, from the one `after` a number."""
        with _short_errors(self._path):
            rows = self._database.execute("SELECT id, event FROM log WHERE id > ?", (after,))
            for number, text in rows:
                yield _numbered(number, text)

    def last_number(self) -> int:
        return int(self._run("SELECT coalesce(max(id), 0) FROM log")[0][0])

    def seconds_since(self, number: int) -> float:
        """Return how long ago an entry was written."""
        age = "SELECT (julianday('now') - julianday(time)) * 86400 FROM log WHERE id = ?"
        return float(self._run(age, number)[0][0])

    def timestamps(self) -> dict[int, str]:
        """Return when each entry was written, in UTC."""
        return dict(self._run("SELECT id, time FROM log"))

    def append(self, entries: Sequence[Entry], after: int, request: str | None) -> None:
        """Append entries, unless another process has written since the row `after`."""
        with self.transaction():
            if self._run("SELECT 1 FROM log WHERE id > ?", after):
                raise StorageError("The campaign was changed just now. Try again.")
            for entry in entries:
                self._log(entry, request if entry is entries[-1] else None)

    def step(self, number: int) -> Step:
        step = next(self.entries(number - 1))
        assert isinstance(step, Step)
        return step

    def digest_at(self, number: int) -> str:
        """Return what identifies this campaign's log up to an entry."""
        return digest(self.owner_token(), self._run("SELECT * FROM log WHERE id = ?", number))

    def entry_of(self, request: str) -> Entry | None:
        """Return what was logged for the request, such as a question, with this id."""
        rows = self._run("SELECT id, event FROM log WHERE question = ?", request)
        return _numbered(*rows[0]) if rows else None

    def shown(self) -> list[tuple[int, int, str]]:
        """Return each annotator, with the turn and the question that they were shown last."""
        return self._run("SELECT annotator, turn, question FROM shown")

    def note_shown(self, annotator: int, turn: int, question: str) -> None:
        """Note a question so that it outlasts the process, without waiting for the disk."""
        self._run("PRAGMA synchronous = NORMAL")
        try:
            self._run("REPLACE INTO shown VALUES (?, ?, ?)", annotator, turn, question)
        finally:
            self._run("PRAGMA synchronous = FULL")

    def unreadable(self) -> dict[str, str]:
        """Return the images that the server last found that it cannot show, each with why."""
        return dict(self._run("SELECT image, reason FROM unreadable"))

    def note_unreadable(self, reasons: dict[str, str]) -> None:
        with self.transaction():
            self._run("DELETE FROM unreadable")
            self._database.executemany("INSERT INTO unreadable VALUES (?, ?)", reasons.items())

    def replace_spec(self, spec: JobSpec) -> None:
        with self.transaction():
            schema.write_job(self._database, *spec.pack())

    def find_annotator(self, name: str) -> int | None:
        rows = self._run("SELECT id FROM annotators WHERE key = ?", _key(tidy(name)))
        return rows[0][0] if rows else None

    def enrol(self, name: str, readmit: bool = False, token: str | None = None) -> str:
        """Return the token of the annotator with this name, who is added if new, with any `token`.

        Somebody who was revoked gets a new one if they are to be let in again.
        """
        name = tidy(name)
        if not (_key(name) and len(name) <= MAX_NAME and name.translate(_UNSEEN).isprintable()):
            raise IadError(f"An annotator's name must have 1 to {MAX_NAME} printable characters.")
        if _key(name) == OWNER_NAME:
            raise IadError(
                f"The name {OWNER_NAME} stands for whoever runs the campaign. Take another."
            )
        with self.transaction():
            row = name, _key(name), token or schema.new_token()
            self._run("INSERT OR IGNORE INTO annotators (name, key, token) VALUES (?, ?, ?)", *row)
            ((number, token),) = self._run("SELECT id, token FROM annotators WHERE key = ?", row[1])
            if token.startswith(_REVOKED) and not readmit:
                raise IadError(f"{name} was revoked. `iad campaign add` lets them in again.")
            if token.startswith(_REVOKED):
                self._run("UPDATE annotators SET token = ? WHERE id = ?", token := row[2], number)
                self._log(Admit(number), None)
        return str(token)

    def join(self, name: str, secret: str) -> str | None:
        """Add an annotator and return their token, or None if the name is somebody else's.

        The token follows from the `secret`, so whoever sends the same one again gets it again.
        """
        token = digest(self.owner_token(), _key(tidy(name)), secret)
        return token if self.enrol(name, token=token) == token else None

    def take_links(self, other: "Store") -> None:
        """Take over another campaign's annotators and owner, with their links."""
        with self.transaction():
            for row in other._run("SELECT id, name, key, token FROM annotators"):
                self._run("REPLACE INTO annotators VALUES (?, ?, ?, ?)", *row)
            self._run("UPDATE owner SET token = ?", other.owner_token())

    def void_link(self, annotator: int) -> None:
        void = _REVOKED + schema.new_token()
        self._run("UPDATE annotators SET token = ? WHERE id = ?", void, annotator)

    def owner_token(self) -> str:
        return str(self._run("SELECT token FROM owner")[0][0])

    def annotator(self, token: str) -> int | None:
        rows = self._run("SELECT id FROM annotators WHERE token = ?", token)
        return rows[0][0] if rows else None

    def names(self) -> dict[int, str]:
        return dict(self._run("SELECT id, name FROM annotators ORDER BY id"))

    def tokens(self) -> dict[str, str]:
        rows = self._run("SELECT name, token FROM annotators ORDER BY id")
        return {name: token for name, token in rows if not token.startswith(_REVOKED)}

    def _log(self, entry: Entry, request: str | None) -> None:
        text = msgspec.json.encode(entry).decode()
        self._run("INSERT INTO log (question, event) VALUES (?, ?)", request, text)

    def _run(self, statement: str, *values: object) -> list[Any]:
        with _short_errors(self._path):
            return self._database.execute(statement, values).fetchall()
