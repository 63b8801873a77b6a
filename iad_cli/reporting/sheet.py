"""A sheet is a plain table with notes, for the terminal, Markdown and CSV."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from iad_cli.core.spreadsheet import to_csv
from iad_cli.storage.files import write_text


@dataclass(frozen=True)
class Sheet:
    frame: pd.DataFrame
    """The frame is the table as the CSV holds it."""
    shown: dict[str, tuple[str, str]]
    """Each column that people see has a heading and a format."""
    notes: Sequence[str]

    @property
    def headings(self) -> list[str]:
        return [heading for name, (heading, _) in self.shown.items() if self._has(name)]

    @property
    def is_text(self) -> list[bool]:
        return [not spec for name, (_, spec) in self.shown.items() if self._has(name)]

    @property
    def rows(self) -> list[list[str]]:
        specs = {name: spec for name, (_, spec) in self.shown.items() if self._has(name)}
        return [
            ["" if pd.isna(row[name]) else format(row[name], spec) for name, spec in specs.items()]
            for row in self.frame.to_dict("records")
        ]

    def markdown(self) -> str:
        rule = [":--" if is_text else "--:" for is_text in self.is_text]
        head, *body = ([*map(escape_markdown, row)] for row in [self.headings, *self.rows])
        lines = [f"| {' | '.join(row)} |" for row in [head, rule, *body]]
        return "\n".join([*lines, "", *(f"- {escape_markdown(n)}" for n in self.notes)]) + "\n"

    def write(self, stem: Path) -> None:
        write_text(stem.with_suffix(".md"), self.markdown())
        write_text(stem.with_suffix(".csv"), to_csv(self.frame, decimals=4))

    def _has(self, name: str) -> bool:
        return name in self.frame and self.frame[name].replace("", None).notna().any()


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))
