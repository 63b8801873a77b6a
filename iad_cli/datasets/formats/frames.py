"""Conversion of datasets to DataFrames, and of DataFrames of boxes to listings."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from iad_cli.core.arrays import Bools, Floats, Ints
from iad_cli.core.errors import IadError, some_of
from iad_cli.core.records import Dataset
from iad_cli.datasets.formats.interface import Provenance
from iad_cli.datasets.listing import Listing, id_text

CORNERS = ("x0", "y0", "x1", "y1")

FLAG_VALUES = {
    **dict.fromkeys(("1", "1.0", "true", "yes"), True),
    **dict.fromkeys(("", "0", "0.0", "-1", "false", "no"), False),
}
"""Accepted values of `difficult` and `crowd` in a table. Open Images uses -1 for unknown."""


def to_frame(dataset: Dataset) -> pd.DataFrame:
    """Return a row for each object, indexed by the number of its image.

    The columns are image, width, height, class, x0, y0, x1, y1, difficult and crowd.
    """
    objects = dataset.objects
    columns = {
        "class": pd.array(dataset.classes, dtype="str")[objects.label],
        **dict(zip(CORNERS, objects.boxes.T, strict=True)),
        "difficult": objects.difficult,
        "crowd": objects.crowd,
    }
    return _image_frame(dataset).iloc[objects.image].assign(**columns)


def to_export_frame(dataset: Dataset, provenance: Provenance | None) -> pd.DataFrame:
    """Return the rows of `to_frame`, and a row without class or box for each image that has none.

    A `provenance` adds its columns, and `complete`, which is 0 or 1 in every row.
    """
    objects = to_frame(dataset).astype({"difficult": "boolean", "crowd": "boolean"})
    objects = objects.assign(**provenance.columns if provenance else {})
    empty = _image_frame(dataset).drop(objects.index)
    rows = pd.concat([objects, empty]).sort_index(kind="stable").reset_index(drop=True)
    return rows.assign(complete=int(not provenance.incomplete)) if provenance else rows


def _image_frame(dataset: Dataset) -> pd.DataFrame:
    width, height = dataset.images.sizes.round().astype(int).T
    return pd.DataFrame({"image": dataset.images.names, "width": width, "height": height})


def listing_from_frame(frame: pd.DataFrame, source: str, scored: bool) -> Listing:
    """Read the boxes in a `frame`. Errors call it `source`, and count its rows from 1.

    The frame has the columns image, class, x0, y0, x1 and y1 in pixels, and score if it is
    `scored`. It may have the image's width and height, difficult and crowd. A row with neither
    a class nor a box stands for an image without objects.
    """
    _check_columns(frame, source, ["image", "class", *CORNERS, *["score"] * scored])
    columns = _Columns(frame, source)
    image, images = columns.names("image")
    columns.refuse(image < 0, " names no image.")
    label, classes = columns.names("class")
    has_class = label >= 0
    boxes = np.column_stack([columns.numbers(corner, has_class) for corner in CORNERS])
    columns.refuse(~has_class & ~np.isnan(boxes).all(axis=1), " has a box but no class.")
    scores = columns.numbers("score", has_class) if scored else np.zeros(len(frame))
    return Listing(
        images=images,
        sizes=columns.image_sizes(image, len(images)),
        classes=classes,
        image=image[has_class],
        label=label[has_class],
        boxes=boxes[has_class],
        scores=scores[has_class],
        difficult=columns.flags("difficult")[has_class],
        crowd=columns.flags("crowd")[has_class],
        skipped=Counter(),
        numbered="cells",
    )


def _check_columns(frame: object, source: str, needed: list[str]) -> None:
    if not isinstance(frame, pd.DataFrame):
        raise IadError(f"{source} must give a pandas DataFrame, not {type(frame).__name__}.")
    counts = Counter(frame.columns)
    if missing := [name for name in needed if not counts[name]]:
        raise IadError(
            f"{source} has no column {' or '.join(missing)}. It needs {', '.join(needed)},"
            f" and has {some_of(counts, most=12) or 'none'}."
        )
    for name in (*needed, "width", "height", "difficult", "crowd"):
        if counts[name] > 1:
            raise IadError(f"{source} has two columns called {name}.")


@dataclass(frozen=True)
class _Columns:
    """Converter of a frame's N-row columns to arrays. Errors name the first invalid row."""

    frame: pd.DataFrame
    source: str

    def refuse(self, invalid: Bools, problem: str, column: str | None = None) -> None:
        """Raise an error for the first of the (N,) `invalid` rows, with its cell of `column`."""
        if invalid.any():
            row = int(invalid.argmax())
            found = f", found '{str(self.frame[column].iloc[row])[:80]}'." if column else ""
            raise IadError(f"{self.source}, row {row + 1}{problem}{found}")

    def names(self, column: str) -> tuple[Ints, list[str]]:
        """Return each row's (N,) index among the distinct names, -1 if blank, and those names."""
        try:
            codes, values = pd.factorize(self.frame[column])
        except (TypeError, NotImplementedError):
            raise IadError(f"{self.source}: each cell of {column} must be one value.") from None
        texts = [id_text(value).strip() or None for value in values.tolist()]
        merged, names = pd.factorize(np.array([*texts, None], dtype=object))
        return merged[codes], names.tolist()

    def numbers(self, column: str, needed: Bools | None = None) -> Floats:
        """Return (N,) finite numbers, with NaN for blank cells outside the (N,) `needed` rows."""
        cells = self.frame[column]
        if pd.api.types.is_any_real_numeric_dtype(cells):
            is_blank = cells.isna()
        else:
            cells = cells.astype("str").str.strip()
            is_blank = cells.isna() | (cells == "")
            cells = pd.to_numeric(cells, errors="coerce")
        values = cells.to_numpy(float, na_value=np.nan)
        checked = ~is_blank.to_numpy() | (False if needed is None else needed)
        self.refuse(checked & ~np.isfinite(values), f": {column} must be a finite number", column)
        return values

    def flags(self, column: str) -> Bools:
        """Return (N,) flags, which are false where the cell is blank or the column is absent."""
        if column not in self.frame:
            return np.zeros(len(self.frame), dtype=bool)
        codes, texts = self.names(column)
        meanings = [FLAG_VALUES.get(text.lower(), -1) for text in texts]
        values = np.array([*meanings, False], dtype=int)[codes]
        self.refuse(values < 0, f": {column} must be 0 or 1", column)
        return values > 0

    def image_sizes(self, image: Ints, count: int) -> Floats:
        """Return the (count, 2) sizes that the rows give their (N,) `image`, or zeros."""
        sizes = np.zeros((count, 2))
        if "width" in self.frame and "height" in self.frame:
            stated = np.column_stack([self.numbers("width"), self.numbers("height")])
            has_size = (stated > 0).all(axis=1)
            sized, first = np.unique(image[has_size], return_index=True)
            sizes[sized] = stated[has_size][first]
            differs = has_size & (stated != sizes[image]).any(axis=1)
            self.refuse(differs, " gives its image another size than an earlier row does.")
        return sizes
