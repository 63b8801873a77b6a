import pytest

from iad_cli.core.errors import IadError
from iad_cli.core.names import match_images


@pytest.mark.parametrize(
    ("queries", "names", "expected"),
    [
        (["b", "c"], ["a.jpg", "b.JPG"], [1, -1]),
        (["C:\\photos\\a.png"], ["a.jpg"], [0]),
        (["v1.2"], ["v1.jpg", "v1.2.jpg"], [1]),
        (["/data/val/a.jpg", "train/a"], ["train/a.jpg", "val/a.jpg"], [1, 0]),
        (["val/a.jpg", "train/a.jpg"], ["train/a.jpg"], [-1, 0]),
        (["a.png"], ["a.jpg", "a.png"], [1]),
        (["a.png"], ["x/a", "a"], [1]),
        (["train/a.jpg", "valid/b.jpg"], ["val/a.jpg", "test/val2017/b.jpg"], [-1, 1]),
        (["a.jpg", "0a1b2c3d-b.jpg"], ["0a1b2c3d-a.jpg", "ffffffff-b.jpg"], [0, -1]),
        (["12", "13.jpg"], ["000012.jpg", "000013.jpg"], [0, -1]),
        (["e\u0301.jpg"], ["\u00e9.jpg"], [0]),
    ],
)
def test_images_match_by_stem_and_then_by_folder(queries, names, expected):
    assert match_images(queries, names).tolist() == expected


def test_a_name_that_fits_two_images_is_refused():
    with pytest.raises(IadError, match=r"train/a\.jpg or val/a\.jpg"):
        match_images(["a"], ["train/a.jpg", "val/a.jpg"])
