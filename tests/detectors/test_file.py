import pytest

from iad_cli import IadError
from tests.generated import write

HEAD = "image,class,score,x0,y0,x1,y1\n"


def test_what_matches_nothing_is_counted_and_reported(detect):
    rows = ["b,dog,1,10,20,40,60", "zz,dog,1,1,1,9,9", "b,emu,1,1,1,9,9", "b,cat,1,1,1,9,9"]
    table = detect("d.csv", HEAD + "\n".join([*rows, "b,dog,1,200,1,300,9", "b,dog,0,-5,0,500,9"]))
    assert table.proposals.boxes.tolist() == [[10, 20, 40, 60], [0, 0, 100, 9]]
    assert table.ignored == 1
    assert table.notes == (
        "Detections of an image that the dataset lacks: 1 (zz).",
        "Detections of a class that the dataset lacks: 1 (emu).",
        "Detections with no area inside their image, dropped: 1.",
    )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("zz,dog", r"names zz; the dataset has 000007\.jpg"),
        ("b,emu", "names emu; the dataset has cat"),
    ],
)
def test_a_file_that_matches_nothing_is_refused(detect, row, message):
    with pytest.raises(IadError, match=message):
        detect("d.csv", f"{HEAD}{row},1,1,1,9,9")


def test_classes_can_be_mapped_in_a_file(detect, tmp_path):
    mapping = write(tmp_path / "map (1).yaml", "cat: [félin, no, never found]\ndog: no")
    rows = "7,félin,0.1,1,1,9,9\n7,no,0.2,1,1,9,9\nb,no,0.3,1,1,9,9"
    table = detect("d.csv", HEAD + rows, f"detector.classes={mapping}")
    assert table.proposals.scores.tolist() == [0.2, 0.1, 0.3]


def test_detections_of_few_images_draw_a_warning(detect, case, tmp_path):
    table = detect(
        "d.csv", f"{HEAD}000003,cat,1,1,1,9,9\n000003,dog,1,1,1,9,9", dataset=tmp_path / "truth"
    )
    assert table.notes == ("Annotated images with no detection: 59. Is dataset.split right?",)
