"""Table 1 as Markdown, LaTeX and CSV. Names from users' files stay text in each."""

from itertools import groupby

import pandas as pd

from iad_cli.core.spreadsheet import to_csv
from iad_cli.reporting.sheet import escape_markdown
from iad_cli.reporting.table1 import Cell, Table, titles

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # after \\, these are its options
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "†": r"\dag{}",
    "\n": " ",
}


def markdown(table: Table) -> str:
    def show(cell: Cell) -> str:
        text = f"**{cell.text}**" if cell.best_fixed else cell.text
        return (f"<mark>{text}</mark> ★" if cell.best else text) + cell.paper_text

    heads = ["<br>".join(map(escape_markdown, title)) for title in titles(table.header)]
    rows = [["Strategy", *heads], [":--", *["--:"] * len(heads)]]
    for section in table.sections:
        rows += [[escape_markdown(k), *map(show, cells)] for k, cells in section.items()]
    key = "**Bold**: the best fixed strategy. ★: the best of all."
    notes = [*map(escape_markdown, table.notes), key]
    lines = [f"| {' | '.join(row)} |" for row in rows] + [""] + [f"- {note}" for note in notes]
    return "\n".join(lines) + "\n"


def latex(table: Table) -> str:
    def escape(text: str) -> str:
        return text.translate(str.maketrans(_LATEX))

    def show(cell: Cell) -> str:
        text = rf"\textbf{{{escape(cell.text)}}}" if cell.best_fixed else escape(cell.text)
        return (r"\cellcolor{yellow!50}" if cell.best else "") + text + escape(cell.paper_text)

    columns = list(zip(*table.header.values(), strict=True))
    body = []
    for depth, key in enumerate(table.header, start=1):
        spans = [(len(list(same)), head[-1]) for head, same in groupby(c[:depth] for c in columns)]
        cells = [rf"\multicolumn{{{count}}}{{c}}{{{escape(text)}}}" for count, text in spans]
        body.append(" & ".join([escape(key), *cells]) + r" \\")
    for section in table.sections:
        body.append(r"\midrule")
        body += [" & ".join([escape(k), *map(show, row)]) + r" \\" for k, row in section.items()]
    caption = " ".join([*table.notes, "Bold: the best fixed strategy. Yellow: the best of all."])
    lines = [
        r"% Needs \usepackage{adjustbox,booktabs} and \usepackage[table]{xcolor}.",
        r"\begin{table*}",
        r"\centering",
        r"\begin{adjustbox}{max width=\textwidth}",
        rf"\begin{{tabular}}{{l{'r' * len(columns)}}}",
        r"\toprule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{adjustbox}",
        rf"\caption{{{escape(caption)}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def csv(table: Table) -> str:
    """Return CSV with three columns for each of the table's: value, deviation, paper's value.

    A row with intervals is followed by two more rows, for their low and high ends.
    """
    rows = {}
    for label, cells in (row for section in table.sections for row in section.items()):
        rows[label] = cells
        for end, name in enumerate(("low", "high") if any(c.interval for c in cells) else ()):
            rows[f"{label}: {name}"] = [
                Cell(c.interval[end] if c.interval else None) for c in cells
            ]
    names = [", ".join(title) for title in titles(table.header)]
    frame = pd.DataFrame(
        [[n for c in cells for n in (c.value, c.deviation, c.paper)] for cells in rows.values()],
        columns=[name + part for name in names for part in ("", ": std", ": paper")],
        dtype=float,
    )
    frame.insert(0, "strategy", list(rows))
    return to_csv(frame, decimals=4)
