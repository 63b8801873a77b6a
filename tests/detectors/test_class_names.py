import pytest

from iad_cli.core.errors import IadError
from iad_cli.detectors.class_names import match_classes

KNOWN = ["airplane", "couch", "potted plant", "tv", "car", "bus"]


@pytest.mark.parametrize(
    ("classes", "given", "expected"),
    [
        (["aeroplane", "sofa", "pottedplant", "tvmonitor"], {}, [[0], [1], [2], [3]]),
        ([" CAR", "Potted_Plant", "unicorn"], {}, [[4], [2], []]),
        (["sofa", "couch"], {}, [[], [1]]),
        (["vehicle", "car"], {"Vehicle": ["car", "bus"], "car": "bus"}, [[4, 5], [5]]),
    ],
)
def test_classes_are_matched(classes, given, expected):
    assert match_classes(classes, KNOWN, given) == expected


@pytest.mark.parametrize(
    ("given", "message"),
    [({"auto": "cars"}, "'cars', which the detector lacks"), ({"x": "car"}, "the dataset lacks")],
)
def test_a_mapping_must_name_real_classes(given, message):
    with pytest.raises(IadError, match=message):
        match_classes(["auto"], KNOWN, given)
