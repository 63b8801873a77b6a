"""Table 1 as a grid of cells, before any format's markup."""

from collections.abc import Sequence
from dataclasses import dataclass

from iad_cli.core.errors import some_of
from iad_cli.dialogs.plans import ADJUST, AGENTS, AUTO, BOUNDS, FIXED, ORACLE
from iad_cli.reporting.columns import Column, fastest, gap_closed, strategies_of
from iad_cli.reporting.paper import TITLE

_DRAWING = {25.5: "slow", 7.0: "fast"}
_EXPLAINED = {
    ADJUST: "Adjust looks at the top box and accepts or mends it. Mending takes as long as drawing,"
    " unless annotator.adjust_seconds is set.",
    AUTO: "IAD-Auto accepts boxes unasked, and certifies only their share of correct ones.",
    ORACLE: "The lower bound holds in score order only, and the any-order oracle in every order.",
}


@dataclass(frozen=True)
class Cell:
    value: float | None
    paper: float | None
    deviation: float | None = None
    is_share: bool = False
    decimals: int = 0
    best_fixed: bool = False
    best: bool = False

    @property
    def text(self) -> str:
        if self.value is None:
            return "n/a"
        if self.is_share:
            return f"{self.value:z.{self.decimals}%}"
        return f"{self.value:.2f} ± {self.deviation:.2f}"

    @property
    def paper_text(self) -> str:
        """Return the paper's figure in brackets, after a space; or nothing."""
        if self.paper is None:
            return ""
        return f" ({self.paper:z.0%})" if self.is_share else f" ({self.paper:.2f})"


@dataclass(frozen=True)
class Table:
    header: dict[str, list[str]]
    """For each setting that heads the columns, its value in each."""
    sections: list[dict[str, list[Cell]]]
    """Groups of labelled rows."""
    notes: list[str]
    missing: list[str]
    """The notes that say which results are lacking."""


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
    phrase = {"Dataset": "{1}", "Drawing": "{1} draw", "Detector": "{1}", "alpha": "alpha {1}"}
    phrase["Verifying"] = "{1} verify"
    return [
        [
            phrase.get(key, "{}={}").format(key, value)
            for key, value in zip(header, own, strict=True)
        ]
        for own in zip(*header.values(), strict=True)
    ]


def build_table(columns: Sequence[Column], absent_jobs: Sequence[str]) -> Table:
    strategies = strategies_of(columns)
    agents = [strategy for strategy in strategies if strategy in AGENTS]
    part_of = dict.fromkeys([*FIXED, ADJUST], 0) | dict.fromkeys(BOUNDS, 2)
    sections = [
        {s: [_seconds(c, s) for c in columns] for s in strategies if part_of.get(s, 1) == part}
        for part in range(3)
    ]
    shares = {
        "first proposal accepted": [Cell(*c.first_acceptance, is_share=True) for c in columns]
    }
    for agent in agents:
        shares[f"gap closed by {agent}"] = [
            Cell(gap_closed(c.seconds, agent), gap_closed(c.paper, agent), is_share=True)
            for c in columns
        ]
    precisions = [column.mean("precision") for column in columns]
    for strategy in strategies:
        if strategy not in BOUNDS and any(own.get(strategy, 1) < 1 for own in precisions):
            cells = [Cell(own.get(strategy), None, is_share=True, decimals=1) for own in precisions]
            shares[f"precision of {strategy}"] = cells
    header = headings(columns)
    missing = list(absent_jobs) + [
        f"Missing from {', '.join(title)}: {strategy} at seed {some_of(seeds)}."
        for column, title in zip(columns, titles(header), strict=True)
        for strategy, seeds in column.missing_seeds.items()
    ]
    return Table(
        header, [s for s in [*sections, shares] if s], _notes(columns, agents) + missing, missing
    )


def _seconds(column: Column, strategy: str) -> Cell:
    return Cell(
        column.seconds.get(strategy),
        column.paper.get(strategy),
        column.deviation.get(strategy),
        best_fixed=strategy in fastest(column.seconds, list(FIXED)),
        best=strategy in fastest(column.seconds),
    )


def _notes(columns: Sequence[Column], agents: Sequence[str]) -> list[str]:
    datasets = ", ".join(dict.fromkeys(column.dataset for column in columns))
    seeds = [", ".join(map(str, sorted(set(column.results.seed)))) for column in columns]
    told = seeds[0] if len(set(seeds)) == 1 else "by column, " + "; ".join(seeds)
    notes = [
        f"Seconds a box on {datasets} with a simulated annotator: mean ± standard deviation over"
        f" the folds of all seeds ({told}). Slow drawing takes 25.5 s, and fast drawing 7 s."
    ]
    if agents:
        notes.append("The gap is the way from the best fixed strategy to the lower bound.")
    notes += [_EXPLAINED[strategy] for strategy in strategies_of(columns) if strategy in _EXPLAINED]
    if any(column.paper for column in columns):
        notes.append(
            f"In brackets: Table 1 of “{TITLE}”."
            " Most of the lead over it comes from newer detectors, as their first proposals show;"
            " the agents' own merit is the share of the gap that they close."
        )
    origins = {(c.detector, run.proposals): None for c in columns for run in c.runs}
    notes += [f"Proposals of {detector}: {origin}." for detector, origin in origins if origin]
    return notes
