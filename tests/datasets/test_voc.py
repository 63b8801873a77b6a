import pytest

from iad_cli import IadError, load_dataset
from tests.generated import experiment, voc_object, voc_xml, write, write_image

CAT = voc_object("cat", [11, 21, 40, 60])
READ = [["a", "cat", 10, 20, 40, 60]]


def test_coordinates_are_floats(truth):
    text = voc_xml(voc_object("cat", [45.7, 21, 60.5, 60]))
    assert truth("a.xml", text) == [["a", "cat", 44.7, 20, 60.5, 60]]


@pytest.mark.parametrize("size", [(0, 0), None])
def test_a_missing_size_is_taken_from_the_image_or_refused(truth, tmp_path, size):
    with pytest.raises(IadError, match=r"a\.xml gives no size for a.*dataset\.images"):
        truth("a.xml", voc_xml(CAT, size=size))
    write_image(tmp_path / "a.jpg", (30, 70))
    assert truth("a.xml", voc_xml(CAT, size=size)) == [["a.jpg", "cat", 10, 20, 30, 60]]


def test_tags_are_read_by_name_and_optional_ones_have_defaults(tmp_path):
    box = "<ymax>60</ymax><xmax>40</xmax><ymin>21</ymin><xmin>11</xmin>"
    text = voc_xml(f"<object><bndbox>{box}</bndbox><name>cat</name></object>")
    (row,) = load_dataset(write(tmp_path / "a.xml", text)).to_frame().to_numpy().tolist()
    assert row == ["a", 100, 80, "cat", 10, 20, 40, 60, False, False]


def test_a_persons_parts_are_not_objects(truth):
    head = voc_object("head", [1, 1, 5, 5]).replace("object>", "part>")
    assert truth("a.xml", voc_xml(voc_object("cat", [11, 21, 40, 60], extra=head))) == READ


@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_spellings_of_a_name_are_one_class(tmp_path, mark):
    names = [" CAFÉ ", "café", "cafe\u0301", "café", "猫"]
    text = mark + voc_xml(*(voc_object(name, [1, 1, 9, 9]) for name in names))
    assert load_dataset(write(tmp_path / "a.xml", text)).classes == ["café", "猫"]


def test_boxes_are_clipped_and_empty_ones_are_dropped_and_counted(tmp_path):
    boxes = [[-5, 1, 300, 90], [20, 20, 19, 30], [200, 1, 300, 9]]
    dataset = load_dataset(write(tmp_path / "a.xml", voc_xml(*(voc_object("c", b) for b in boxes))))
    assert dataset.to_frame()[["x0", "y0", "x1", "y1"]].to_numpy().tolist() == [[0, 0, 100, 80]]
    assert dataset.warnings == [
        "Boxes with no area inside their image, dropped: 2.",
        "Boxes that reach out of their image, clipped: 1 (in a).",
    ]


def test_one_stem_in_two_folders_is_two_images(truth, tmp_path):
    write(tmp_path / "set/train/a.xml", voc_xml(CAT))
    write(tmp_path / "set/train/._a.xml", "macOS's metadata")
    assert [row[0] for row in truth("set/val/a.xml", voc_xml(CAT), at="set")] == [
        "train/a",
        "val/a",
    ]


def test_a_devkit_is_read_whole_but_for_the_papers_experiment(tmp_path, iad_ok):
    devkit = tmp_path / "VOCdevkit" / "VOC2012"
    for name, split in (("a", "trainval"), ("b", "test")):
        write(devkit / f"Annotations/{name}.xml", voc_xml(CAT))
        write(devkit / f"ImageSets/Main/{split}.txt", f"{name}\r\n\r\n")
    write(devkit / "ImageSets/Main/cat_test.txt", "b 1\n")
    assert load_dataset(devkit.parent).images == ["a", "b"]
    of_paper = experiment(f"dataset.path={devkit}").dataset
    assert of_paper.images.names == ["a"]
    assert of_paper.notes == (
        "Annotated images that the split trainval leaves out: 1."
        " dataset.split=all reads every one.",
    )
    assert "Images: 2" in iad_ok("inspect", f"dataset.path={devkit}")
    iad_ok("export", f"dataset.path={devkit}", "--format=voc", "--to=out")
    assert [load_dataset("out", split=s).images for s in ("trainval", "test")] == [["a"], ["b"]]
    assert load_dataset(devkit, split="all").images == ["a", "b"]
    assert load_dataset(devkit, split="test").images == ["b"]
    with pytest.raises(IadError, match=r"Choose from: test, trainval, all\."):
        load_dataset(devkit, split="val")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (voc_xml(CAT, voc_object("cat", [1, "NaN", 9, 9])), r"a\.xml, object 2: .*NaN"),
        (voc_xml(voc_object("", [1, 1, 9, 9])), "object 1: <name> is missing"),
        (voc_xml(CAT)[:-3], r"a\.xml is not valid XML.*line 1"),
        ("<html/>", "looks like XML that starts with <html>"),
        (voc_xml(), "holds no box"),
    ],
)
def test_a_bad_file_is_named_with_the_place(truth, text, message):
    with pytest.raises(IadError, match=message):
        truth("a.xml", text)


@pytest.mark.parametrize("name", ["comp4_det_test_cat.txt", "Cat.txt"])
def test_result_files_are_one_based(detect, name):
    table = detect(f"found/{name}", "\ufeff000007 0.5 11 21 40 60\r\n\r\n", at="found")
    assert (table.proposals.boxes.tolist(), table.iou.tolist()) == ([[10, 20, 40, 60]], [1])


def test_nan_in_a_result_file_names_the_line(detect):
    with pytest.raises(IadError, match=r"cat\.txt, line 3: .*nan"):
        detect("cat.txt", "b 0.5 11 21 40 60\n\nb nan 11 21 40 60")


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    write(tmp_path / "set/a.xml", voc_xml(CAT))
    (tmp_path / "set/more").symlink_to(write(tmp_path / "elsewhere/b.xml", voc_xml(CAT)).parent)
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "set")
    assert load_dataset(tmp_path / "set").images == ["a", "more/b"]


@pytest.mark.parametrize("declaration", ['<?xml version="1.0" encoding="gb2312"?>', ""])
def test_another_encoding_is_told_to_be_saved_as_utf_8(tmp_path, declaration):
    text = declaration + voc_xml(voc_object("狗", [1, 1, 9, 9]))
    (tmp_path / "a.xml").write_bytes(text.encode("gb2312"))
    with pytest.raises(IadError, match=r"a\.xml .* Save it as UTF-8"):
        load_dataset(tmp_path)
