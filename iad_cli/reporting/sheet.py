"""A plain table with notes, for the terminal, Markdown and CSV."""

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
    """The data, as written to the CSV file."""
    shown: dict[str, tuple[str, str]]
    """The heading and the format of each column to display."""
    notes: Sequence[str]

    @property
    def headings(self) -> list[str]:
        return [heading for heading, _ in self._visible.values()]

    @property
    def is_text(self) -> list[bool]:
        return [not spec for _, spec in self._visible.values()]

    @property
    def rows(self) -> list[list[str]]:
        specs = {name: spec for name, (_, spec) in self._visible.items()}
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

    @property
    def _visible(self) -> dict[str, tuple[str, str]]:
        """Return the `shown` columns that have at least one value."""
        filled = self.frame.replace("", None).dropna(axis="columns", how="all")
        return {name: style for name, style in self.shown.items() if name in filled}


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(text.split()))
