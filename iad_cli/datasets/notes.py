"""Wording of the notes that count what a reader or a writer skipped or changed."""

from collections.abc import Mapping, Sequence

from iad_cli.core.errors import some_of


def count_notes(counts: Mapping[str, int]) -> list[str]:
    """Return a note such as `Crowd regions: 3.` for each count that is not zero."""
    return [f"{what}: {count:,}." for what, count in counts.items() if count]


def name_notes(groups: Mapping[str, Sequence[str]]) -> list[str]:
    """Return a note such as `Unreadable images: 1 (a.jpg).` for each group that is not empty."""
    return [
        f"{what}: {len(names):,} ({some_of(names, 3)})." for what, names in groups.items() if names
    ]
