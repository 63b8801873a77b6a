import pytest

from iad_cli import IadError
from tests.generated import coco_text, write


@pytest.mark.parametrize(
    ("name", "at", "message"),
    [
        ("t.dat", None, r"Cannot tell the format of .*t\.dat\. Set dataset\.format to one of: voc"),
        ("set/t.xml", "set", r"holds \.xml and \.json files\. Set dataset\.format"),
        ("set/u.json", "set", r"holds t\.json, u\.json\. Set dataset\.path"),
    ],
)
def test_an_ambiguous_path_names_the_key_to_set(truth, tmp_path, name, at, message):
    write(tmp_path / "set/t.json", coco_text())
    with pytest.raises(IadError, match=message):
        truth(name, coco_text(), at=at)


def test_a_stated_format_settles_it(truth):
    assert len(truth("t.dat", coco_text(), format="coco")) == 2
