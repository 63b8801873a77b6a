"""Table 1 as a grid of cells, before any format's markup."""

from collections.abc import Sequence
from dataclasses import dataclass

from iad_cli.agents.table import FIXED, Role
from iad_cli.core.errors import some_of
from iad_cli.reporting.columns import Column, Comparison, fastest, gap_closed, strategies_of
from iad_cli.reporting.paper import TITLE
from iad_cli.simulation.bounds import ORACLE, describe
from iad_cli.simulation.comparison import LEVEL

_DRAWING = {25.5: "slow", 7.0: "fast"}
_SECTIONS = ((Role.FIXED, Role.BASELINE), (Role.AGENT, Role.AUTO_ACCEPT), (Role.BOUND,))
NOT_SIGNIFICANT = "†"


@dataclass(frozen=True)
class Cell:
    value: float | None
    paper: float | None = None
    deviation: float | None = None
    interval: tuple[float, float] | None = None
    is_share: bool = False
    decimals: int = 0
    best_fixed: bool = False
    best: bool = False
    includes_zero: bool = False

    @property
    def text(self) -> str:
        return self._format(is_whole=True)

    @property
    def short_text(self) -> str:
        """Return the text without its deviation or interval."""
        return self._format(is_whole=False)

    @property
    def paper_text(self) -> str:
        """Return the paper's figure in brackets, after a space; or nothing."""
        if self.paper is None:
            return ""
        return f" ({self.paper:z.0%})" if self.is_share else f" ({self.paper:.2f})"

    def _format(self, is_whole: bool) -> str:
        if self.value is None:
            return "n/a"
        if self.is_share:
            return f"{self.value:z.{self.decimals}%}"
        text = f"{self.value:z.2f}"
        if is_whole and self.interval:
            text += f" ({self.interval[0]:z.2f} to {self.interval[1]:z.2f})"
        elif is_whole:
            text += f" ± {self.deviation:.2f}"
        return text + f" {NOT_SIGNIFICANT}" * self.includes_zero


@dataclass(frozen=True)
class Table:
    header: dict[str, list[str]]
    """Each setting in the header, with its value in each column."""
    sections: list[dict[str, list[Cell]]]
    """Groups of labelled rows."""
    notes: list[str]
    missing: list[str]
    """The notes about missing results."""


def headings(columns: Sequence[Column]) -> dict[str, list[str]]:
    header = {
        "Dataset": [c.dataset for c in columns],
        "Drawing": [_DRAWING.get(c.draw_seconds, f"{c.draw_seconds:g} s") for c in columns],
        "Verifying": [f"{c.verify_seconds:g} s" for c in columns],
        "Detector": [c.detector for c in columns],
        "alpha": [f"{c.alpha:g}" for c in columns],
    }
    for key in ("Dataset", "Verifying"):
        if len(set(header[key])) == 1:
            del header[key]
    for key in sorted({key for column in columns for key in column.others}):
        header[key] = [column.others.get(key, "n/a") for column in columns]
    return header


def titles(header: dict[str, list[str]]) -> list[list[str]]:
    """Return each column's heading as short phrases."""
    phrase = {"Dataset": "{1}", "Detector": "{1}", "alpha": "alpha {1}"}
    phrase |= {"Drawing": "{1} draw", "Verifying": "{1} verify"}
    return [
        [
            phrase.get(key, "{}={}").format(key, value)
            for key, value in zip(header, values, strict=True)
        ]
        for values in zip(*header.values(), strict=True)
    ]


def build_table(columns: Sequence[Column], absent_jobs: Sequence[str]) -> Table:
    roles = {strategy: describe(strategy).role for strategy in strategies_of(columns)}
    sections = [
        {s: [_seconds(c, s) for c in columns] for s, role in roles.items() if role in section}
        for section in _SECTIONS
    ]
    savings = {
        f"seconds saved by {strategy}": [_saving(c.comparisons.get(strategy)) for c in columns]
        for strategy in roles
        if any(strategy in column.comparisons for column in columns)
    }
    header = headings(columns)
    missing = list(absent_jobs) + [
        f"Missing from {', '.join(title)}: {strategy} at seed {some_of(seeds)}."
        for column, title in zip(columns, titles(header), strict=True)
        for strategy, seeds in column.missing_seeds.items()
    ]
    shares = _shares(columns, roles)
    parts = [section for section in [*sections, savings, shares] if section]
    return Table(header, parts, _notes(columns, bool(savings), list(shares)) + missing, missing)


def _seconds(column: Column, strategy: str) -> Cell:
    comparison = column.comparisons.get(strategy)
    return Cell(
        column.seconds.get(strategy),
        column.paper.get(strategy),
        column.deviation.get(strategy),
        best_fixed=strategy in fastest(column.seconds, list(FIXED)),
        best=strategy in fastest(column.seconds),
        includes_zero=bool(comparison and comparison.includes_zero),
    )


def _saving(found: Comparison | None) -> Cell:
    if found is None:
        return Cell(None)
    interval = -found.high, -found.low
    return Cell(-found.difference, interval=interval, includes_zero=found.includes_zero)


def _shares(columns: Sequence[Column], roles: dict[str, Role]) -> dict[str, list[Cell]]:
    """Return the rows of percentages. An agent is compared only with bounds that apply to it."""
    agents = [strategy for strategy, role in roles.items() if role is Role.AGENT]
    shares = {
        "first proposal accepted": [Cell(*c.first_acceptance, is_share=True) for c in columns]
    }
    for agent in (agent for agent in agents if describe(agent).in_score_order):
        shares[f"gap closed by {agent}"] = [
            Cell(gap_closed(c.seconds, agent), gap_closed(c.paper, agent), is_share=True)
            for c in columns
        ]
    for agent in agents if ORACLE in roles else []:
        shares[f"gap to the oracle closed by {agent}"] = [
            Cell(gap_closed(c.seconds, agent, ORACLE), is_share=True) for c in columns
        ]
    precisions = [column.mean("precision") for column in columns]
    for strategy, role in roles.items():
        if role is not Role.BOUND and any(found.get(strategy, 1) < 1 for found in precisions):
            cells = [Cell(found.get(strategy), is_share=True, decimals=1) for found in precisions]
            shares[f"precision of {strategy}"] = cells
    return {
        label: cells for label, cells in shares.items() if any(c.value is not None for c in cells)
    }


def _notes(columns: Sequence[Column], has_savings: bool, shares: Sequence[str]) -> list[str]:
    datasets = ", ".join(dict.fromkeys(column.dataset for column in columns))
    seeds = [", ".join(map(str, sorted(set(column.results.seed)))) for column in columns]
    listed = seeds[0] if len(set(seeds)) == 1 else "by column, " + "; ".join(seeds)
    notes = [
        f"Seconds a box on {datasets} with a simulated annotator: mean ± standard deviation over"
        f" the folds of all seeds ({listed}). Slow drawing takes 25.5 s, and fast drawing 7 s.",
        "The folds score mostly the same images, so ± is no error bar.",
    ]
    if has_savings:
        notes.append(
            f"Seconds saved are against the best fixed strategy, with a {LEVEL:.0%} interval from"
            f" a paired bootstrap over images. {NOT_SIGNIFICANT} marks an interval that includes 0."
        )
    if any(label.startswith("gap") for label in shares):
        notes.append("A gap is the time from the best fixed strategy to the bound.")
    notes += filter(None, (describe(strategy).note for strategy in strategies_of(columns)))
    if any(column.paper for column in columns):
        notes.append(f"In brackets after a figure: Table 1 of “{TITLE}”, with its own detectors.")
    origins = {(c.detector, run.proposals): None for c in columns for run in c.runs}
    notes += [f"Proposals of {detector}: {origin}." for detector, origin in origins if origin]
    return notes
