"""The tables of a campaign's database."""

import json
import secrets
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from safetensors.numpy import load, save

from iad_cli.storage import versions
from iad_cli.storage.tensors import Tensors

PART_BYTES = 32_000_000
"""The job is stored in parts of this size, as SQLite takes no value above a gigabyte."""
HEADER = "header"

_ANNOTATORS = """CREATE TABLE annotators (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    key TEXT NOT NULL UNIQUE,
    token TEXT NOT NULL UNIQUE
)"""
LOG = (
    """CREATE TABLE log (
        id INTEGER PRIMARY KEY,
        time TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP,
        question TEXT UNIQUE,
        event TEXT NOT NULL
    )""",
    "CREATE TRIGGER no_update BEFORE UPDATE ON log BEGIN SELECT RAISE(ABORT, 'append only'); END",
    "CREATE TRIGGER no_delete BEFORE DELETE ON log BEGIN SELECT RAISE(ABORT, 'append only'); END",
)
_SINCE_3 = (
    "CREATE TABLE parts (name TEXT NOT NULL, content BLOB NOT NULL)",
    "CREATE TABLE shown (annotator INTEGER PRIMARY KEY, turn INTEGER, question TEXT)",
    "CREATE TABLE owner (token TEXT NOT NULL)",
    "CREATE TABLE unreadable (image TEXT PRIMARY KEY, reason TEXT NOT NULL)",
)


@contextmanager
def transaction(database: sqlite3.Connection) -> Iterator[None]:
    """Write all that the block writes or nothing, and let nobody else write meanwhile."""
    if database.in_transaction:
        yield
        return
    database.execute("BEGIN IMMEDIATE")
    with database:
        yield


def new_token() -> str:
    return secrets.token_urlsafe(18)


def create_tables(database: sqlite3.Connection, header: dict[str, Any], tensors: Tensors) -> None:
    with transaction(database):
        for statement in (_ANNOTATORS, *LOG):
            database.execute(statement)
        add_tables_of_3(database)
        write_job(database, header, tensors)


def write_job(database: sqlite3.Connection, header: dict[str, Any], tensors: Tensors) -> None:
    def write(name: str, content: bytes) -> None:
        starts, whole = range(0, len(content), PART_BYTES), memoryview(content)
        parts = ((name, whole[start : start + PART_BYTES]) for start in starts)
        database.executemany("INSERT INTO parts VALUES (?, ?)", parts)

    with transaction(database):
        database.execute(f"PRAGMA user_version = {versions.CAMPAIGN.version}")
        database.execute("DELETE FROM parts")
        write(HEADER, json.dumps(header).encode())
        for name, array in tensors.items():
            write(name, save({name: np.ascontiguousarray(array)}))


def read_job(database: sqlite3.Connection) -> tuple[dict[str, Any], Tensors]:
    contents: defaultdict[str, bytearray] = defaultdict(bytearray)
    for name, part in database.execute("SELECT name, content FROM parts ORDER BY rowid"):
        contents[name] += part
    header = json.loads(contents.pop(HEADER, b""))
    return header, {name: load(bytes(contents.pop(name)))[name] for name in list(contents)}


def add_tables_of_3(database: sqlite3.Connection) -> None:
    for statement in _SINCE_3:
        database.execute(statement)
    database.execute("INSERT INTO owner VALUES (?)", (new_token(),))
