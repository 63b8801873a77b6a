import pytest

from iad_cli import IadError, load_dataset
from iad_cli.campaign.spec.sources import ImageFolder
from iad_cli.datasets.load import DatasetSettings
from tests.generated import write, write_image
from tests.samples import boxes_of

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
        truth("t.csv", "pic,top,left,low,right,kind\na.jpg,10,20,40,60,cat")


def test_other_encodings_are_refused_by_name(detect, tmp_path):
    (tmp_path / "old.csv").write_bytes(f"{HEAD},score\nb,1,1,café,1,1,2,2,1".encode("cp1252"))
    with pytest.raises(IadError, match=r"old\.csv is not UTF-8"):
        detect("unused", "", at="old.csv")


@pytest.mark.parametrize(("image", "label"), [("000007.jpg", "cat"), ("7", "cat"), ("000007", "1")])
def test_detections_survive_a_spreadsheets_lost_zeros(detect, image, label):
    table = detect("d.csv", f"image,class,conf,x0,y0,x1,y1\n{image},{label},0.5,10,20,40,60")
    assert (table.proposals.scores.tolist(), table.iou.tolist()) == ([0.5], [1])


@pytest.mark.parametrize(
    "row",
    [
        'a,"2,000","1,500",cat,10.5,20,"1,234.5","1,100"',
        'a,2.000,1.500,cat,"10,5",20,"1.234,5",1.100',
        'a,2 000,1\u202f500,cat,"10,5",20,"1 234,5",1 100',
    ],
)
def test_thousands_may_be_separated(truth, row):
    assert truth("t.csv", f"{HEAD}\n{row}") == [["a", "cat", 10.5, 20, 1234.5, 1100]]


def test_a_cell_that_is_no_number_is_quoted_as_the_file_has_it(truth):
    with pytest.raises(IadError, match="found '10,5 20 1,2,3 60'"):
        truth("t.csv", f'{HEAD}\na,100,80,cat,"10,5",20,"1,2,3",60')


def test_retinanets_table_has_no_headings_and_may_have_empty_images(tmp_path):
    for name in ("a.jpg", "b.jpg"):
        write_image(tmp_path / name)
    dataset = load_dataset(write(tmp_path / "t.csv", "b.jpg,,,,,\na.jpg,10.5,20,40,60,cat\n"))
    assert (dataset.images, boxes_of(dataset)) == (["a.jpg", "b.jpg"], READ)


def test_reversed_corners_are_put_right_and_sizes_in_their_place_are_suspected(tmp_path):
    dataset = load_dataset(write(tmp_path / "t.csv", f"{HEAD}\na.jpg,100,80,cat,40,60,10.5,20"))
    assert boxes_of(dataset) == READ
    assert dataset.warnings == [
        "Boxes with swapped corners, fixed: 1 (in a.jpg).",
        "All boxes would fit if their last two numbers were a width and a height.",
    ]


@pytest.mark.parametrize(
    ("cells", "classes", "pairs", "note"),
    [
        (["cat, dog", "cat"], ["cat", "dog"], 3, "read as several classes: 'cat, dog'"),
        (["['cat', 'dog']", "['hen']"], ["cat", "dog", "hen"], 3, "read as several classes"),
        (["tench, Tinca", "cat"], ["cat", "tench, Tinca"], 2, "each read as one class"),
        (["cat.", "cat"], ["cat", "cat."], 2, "look alike, and are kept apart: 'cat' and 'cat.'"),
        (["stop sign", "Stop_signs"], ["stop sign", "Stop_signs"], 2, "look alike"),
    ],
)
def test_labels_that_may_be_slips_are_said(tmp_path, cells, classes, pairs, note):
    rows = [f'{write_image(tmp_path / f"in/{n}.jpg").name},"{c}"' for n, c in enumerate(cells)]
    file = write(tmp_path / "l.csv", "\n".join(["image,class", *rows]))
    folder = ImageFolder(tmp_path / "in")
    found = folder.with_labels(DatasetSettings(str(file))).pairs
    assert (found.classes, len(found), len(folder.notes)) == (classes, pairs, 1)
    assert note in folder.notes[0]


def test_a_column_of_names_that_does_not_spell_the_classes_is_left_alone(truth):
    rows = truth("t.csv", f"{HEAD},name\na,100,80,0,1,1,9,9,left\na,100,80,1,1,1,9,9,left")
    assert [row[1] for row in rows] == ["0", "1"]
