import pytest

from iad_cli import IadError
from tests.generated import write_image

HEAD = "image,width,height,class,x0,y0,x1,y1"
READ = [["a.jpg", "cat", 10.5, 20, 40, 60]]


@pytest.mark.parametrize(
    "text",
    [
        f"{HEAD}\na.jpg,100,80,cat,10.5,20,40,60",
        f'{HEAD}\na.jpg,100,80,cat,"10,5",20,40,60',
        f"{HEAD.replace(',', ';')}\r\na.jpg;100;80;cat;10,5;20;40;60\r\n",
        f"\ufeffMy boxes, May,,\n\n{HEAD},,\n,,,,,,,\n\na.jpg,100,80,cat,10.5,20,40,60,,\n,,\n",
        f"sep=;\n{HEAD.replace(',', ';')}\na.jpg;100;80;cat;10.5;20;40;60",
        "Label\tFile Name\tY_max\tX_max\tY_min\tX_min\nCat \ta.jpg\t60\t40\t20\t10.5".replace(
            "Cat", "cat"
        ),
        'filename, class, x, y, width, height\n"a.jpg", "cat", 10.5, 20, 29.5, 40',
        "image,class,x1,y1,x2,y2,width,height\na.jpg,cat,10.5,20,40,60,29.5,40",
        "image,label,x1,y1,x2,y2\na,cat,10.5,20,40,60",
        'ImageID,LabelName,Confidence,XMin,XMax,YMin,YMax\na,cat,,"0,105","0,4","0,25","0,75"',
    ],
)
def test_a_table_as_people_save_it_equals_the_clean_one(truth, tmp_path, text):
    write_image(tmp_path / "images/a.jpg")
    assert truth("t.csv", text) == READ


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,100,80,cat,nan,20,40,60", r"t\.csv, line 3: expected finite numbers"),
        ("a,100,80,cat,10,20,40", "line 3: expected finite numbers"),
        ("a,100,80,cat,10,5,20,40,60", "line 3 has more cells than headings"),
        ("a,100,80,,10,20,40,60", "line 3 has a box but no class"),
        ('a,2000,80,cat,10,20,"1,234",60', "line 3 has '1,234': a mark may be a decimal one"),
        ('a,2000,80,cat,"10,5",20,1.234,60', "line 3 has '10,5' and .* has '1.234'"),
        ("a,100,80,cat,0.1,0.2,0.4,0.6", "set the format to openimages"),
        ("a,100,80,cat,1,2,9,9\na,90,80,cat,1,2,9,9", "line 4 gives its image another size"),
    ],
)
def test_a_bad_or_ambiguous_row_is_named(truth, rows, message):
    with pytest.raises(IadError, match=message):
        truth("t.csv", f"{HEAD}\n\n{rows}")


def test_a_table_without_known_headings_is_told_which_to_use(truth):
    with pytest.raises(IadError, match="such as image,class,x0,y0,x1,y1"):
        truth("t.csv", "a.jpg,10,20,40,60,cat")


def test_other_encodings_are_refused_by_name(detect, tmp_path):
    (tmp_path / "old.csv").write_bytes(f"{HEAD},score\nb,1,1,café,1,1,2,2,1".encode("cp1252"))
    with pytest.raises(IadError, match=r"old\.csv is not UTF-8"):
        detect("unused", "", at="old.csv")


@pytest.mark.parametrize(("image", "label"), [("000007.jpg", "cat"), ("7", "cat"), ("000007", "1")])
def test_detections_survive_a_spreadsheets_lost_zeros(detect, image, label):
    table = detect("d.csv", f"image,class,conf,x0,y0,x1,y1\n{image},{label},0.5,10,20,40,60")
    assert (table.proposals.scores.tolist(), table.iou.tolist()) == ([0.5], [1])
