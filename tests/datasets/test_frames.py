import numpy as np
import pandas as pd
import pytest

from iad_cli import IadError
from iad_cli.datasets.formats.frames import listing_from_frame

NO_BOX = {corner: [10, None] for corner in ("x0", "y0", "x1", "y1")}


def frame(**changed):
    columns = {"image": ["a.jpg", "b.jpg"], "class": ["cat", "dog"], "score": [0.9, 0.4]}
    columns |= {"x0": [10, 1.5], "y0": [20, 2], "x1": [40, 3], "y1": [60, 4]}
    return pd.DataFrame(columns | changed, index=[7, 7])


@pytest.mark.parametrize(
    "convert",
    [
        lambda rows: rows,
        lambda rows: rows.astype(object),
        lambda rows: rows.astype("str"),
        lambda rows: rows.astype("category"),
        lambda rows: rows.convert_dtypes(),
        lambda rows: rows.convert_dtypes(dtype_backend="pyarrow"),
    ],
)
def test_columns_of_any_type_are_read(convert):
    rows = frame(width=[100, None], height=[80, None], crowd=[False, True], difficult=[1, None])
    listing = listing_from_frame(convert(rows), "rows", scored=True)
    assert (listing.images, listing.classes) == (["a.jpg", "b.jpg"], ["cat", "dog"])
    assert (listing.image.tolist(), listing.label.tolist()) == ([0, 1], [0, 1])
    assert listing.boxes.tolist() == [[10, 20, 40, 60], [1.5, 2, 3, 4]]
    assert (listing.scores.tolist(), listing.sizes.tolist()) == ([0.9, 0.4], [[100, 80], [0, 0]])
    assert (listing.crowd.tolist(), listing.difficult.tolist()) == ([False, True], [True, False])


@pytest.mark.parametrize("blank", [None, np.nan, " "])
def test_a_row_without_class_and_box_is_an_image_without_objects(blank):
    rows = frame(**NO_BOX, score=[1, None], **{"class": [3.0, blank]})
    listing = listing_from_frame(rows, "rows", scored=True)
    assert (listing.images, listing.classes) == (["a.jpg", "b.jpg"], ["3"])
    assert listing.image.tolist() == [0]


def test_ids_that_are_spelt_differently_name_one_image():
    listing = listing_from_frame(frame(image=[7, "7 "]), "rows", scored=False)
    assert (listing.images, listing.image.tolist()) == (["7"], [0, 0])


def test_a_frame_may_be_empty():
    listing = listing_from_frame(pd.DataFrame(columns=frame().columns), "rows", scored=True)
    assert (listing.images, listing.boxes.shape) == ([], (0, 4))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (frame().drop(columns="score"), "rows has no column score. It needs image, class, x0"),
        (frame().rename(columns={"x1": "right"}), "no column x1.* has .* right"),
        (frame(other=1).rename(columns={"other": "y0"}), "two columns called y0"),
        (frame(x1=[40, np.nan]), "rows, row 2: x1 must be a finite number, found 'nan'"),
        (frame(y0=["top", 2]), "row 1: y0 must be a finite number, found 'top'"),
        (frame(y0=[True, False]), "row 1: y0 must be a finite number, found 'True'"),
        (frame(score=[1, np.inf]), "row 2: score must be a finite number"),
        (frame(**NO_BOX), "row 2: x0 must be a finite number"),
        (frame(image=["a", None]), "row 2 names no image"),
        (frame(**{"class": ["cat", ""]}), "row 2 has a box but no class"),
        (frame(**{"class": [["cat"], ["dog"]]}), "each cell of class must be one value"),
        (frame(crowd=[0, "maybe"]), "row 2: crowd must be 0 or 1, found 'maybe'"),
        (frame(width=["wide", 1], height=1), "row 1: width must be a finite number"),
        (frame(image="a", width=[100, 90], height=80), "row 2 gives its image another size"),
        ([], "rows must give a pandas DataFrame, not list"),
    ],
)
def test_a_fault_is_named_with_its_column_or_row(rows, message):
    with pytest.raises(IadError, match=message):
        listing_from_frame(rows, "rows", scored=True)
