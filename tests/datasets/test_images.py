import numpy as np
import pytest
from PIL import ExifTags, Image

from iad_cli import IadError, load_dataset
from iad_cli.campaign.spec.sources import ImageFolder
from iad_cli.datasets.images.files import locate_images, tell_cut_short
from iad_cli.datasets.images.reading import read_image, read_size
from tests.generated import coco_text, experiment, voc_object, voc_xml, write, write_image


@pytest.mark.parametrize(
    ("name", "mode", "colour"),
    [
        ("a.JPG", "L", 128),
        ("a.jpeg", "CMYK", (0, 0, 0, 127)),
        ("a.png", "P", (128, 128, 128)),
        ("a.png", "I;16", 128 * 257),
        ("a.png", "RGBA", (128, 128, 128, 255)),
        ("a.webp", "RGB", (128, 128, 128)),
    ],
)
def test_every_kind_of_image_is_found_and_read_as_the_same_grey(tmp_path, name, mode, colour):
    write_image(tmp_path / name, mode=mode, colour=colour)
    (file,) = locate_images(["a.jpg"], tmp_path)
    pixels = np.asarray(read_image(file, np.array([100, 80])))
    assert pixels.shape == (80, 100, 3)
    np.testing.assert_allclose(pixels, 128, atol=2)


@pytest.fixture
def on_its_side(tmp_path):
    """A photo stored as 100 x 40 with a white left half, which is the top half when upright."""
    image, exif = Image.new("L", (100, 40)), Image.Exif()
    image.paste(255, (0, 0, 50, 40))
    exif[ExifTags.Base.Orientation] = 6
    image.save(tmp_path / "a.jpg", exif=exif)
    return tmp_path / "a.jpg"


def test_annotations_detectors_and_exports_share_the_upright_frame(on_its_side, tmp_path):
    write(tmp_path / "a.txt", "0 0.5 0.25 1 0.5")
    load_dataset(tmp_path).export(tmp_path / "out.json", "coco")
    (row,) = load_dataset(tmp_path / "out.json").to_frame().itertuples()
    assert (row.width, row.height, row.x1, row.y1) == (40, 100, 40, 50)
    seen = read_image(on_its_side, np.array([row.width, row.height]))
    assert np.mean(seen.crop((row.x0, row.y0, row.x1, row.y1))) > 250


def test_annotations_that_ignored_the_rotation_keep_their_frame(on_its_side):
    assert np.mean(read_image(on_its_side, np.array([100, 40])).crop((0, 0, 50, 40))) > 250
    with pytest.raises(IadError, match="is 40 x 100, but is annotated as 50 x 50"):
        read_image(on_its_side, np.array([50, 50]))


@pytest.mark.parametrize(
    "folder", ["annotations", "annotations/images", "val2017", "images/val2017"]
)
def test_images_are_found_where_exports_keep_them(tmp_path, folder):
    write_image(tmp_path / folder / "b.jpg")
    file = write(tmp_path / "annotations/instances_val2017.json", coco_text())
    assert experiment(f"dataset.path={file}").dataset.images.folder == tmp_path / folder


@pytest.mark.parametrize("suffix", [".jpg", ".tif"])
@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
@pytest.mark.parametrize("form", ["yolo", "cvat", "label-studio"])
def test_boxes_that_ignored_the_rotation_stay_on_their_object(tmp_path, suffix, orientation, form):
    image, exif = Image.new("L", (100, 80)), Image.Exif()
    image.paste(255, (10, 20, 40, 50))
    exif[ExifTags.Base.Orientation] = orientation
    image.save(file := tmp_path / f"a{suffix}", exif=exif)
    assert read_size(file) == (80, 100)
    assert np.mean(read_image(file, np.array([100, 80])).crop((10, 20, 40, 50))) > 245

    stated = write(tmp_path / "a.xml", voc_xml(voc_object("cat", [11, 21, 40, 50])))
    with pytest.warns(UserWarning, match="rotated with the picture: 1|not split"):
        load_dataset(stated).export(tmp_path / "out", form)
    (row,) = load_dataset(tmp_path / "out", format=form).to_frame().round().itertuples()
    assert (row.width, row.height, row.x1 - row.x0) == (80, 100, 30)
    seen = read_image(file, np.array([80, 100]))
    assert np.mean(seen.crop((row.x0, row.y0, row.x1, row.y1))) > 245


@pytest.mark.parametrize(
    ("name", "dtype", "low", "high"),
    [
        ("a.png", np.uint16, 0, 4095),
        ("a.tif", ">u2", 7000, 7800),
        ("a.tif", np.int32, -1000, 3000),
        ("a.tif", np.float32, 0, 1),
    ],
)
def test_deep_pictures_use_the_visible_range(tmp_path, name, dtype, low, high):
    pixels = np.tile([low, (low + high) / 2, high], (3, 1)).astype(dtype)
    Image.fromarray(pixels).save(tmp_path / name)
    seen = np.asarray(read_image(tmp_path / name, np.array([3, 3])))
    np.testing.assert_allclose(seen[0, :, 0], [0, 127.5, 255], atol=1)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_last_bytes_and_not_much_of_its_picture(tmp_path, progressive):
    noise = np.random.default_rng(0).integers(0, 256, (160, 200, 3), np.uint8)
    Image.fromarray(noise).save(file := tmp_path / "a.jpg", progressive=progressive)
    content, size = file.read_bytes(), np.array([200, 160])
    whole = np.asarray(read_image(file, size))
    file.write_bytes(content + bytes(50_000))
    assert tell_cut_short([file]) == []
    file.write_bytes(content[:-20])
    assert (np.asarray(read_image(file, size))[:140] == whole[:140]).all()
    assert tell_cut_short([file]) == ["Truncated JPEGs, used as far as they go: 1 (a.jpg)."]
    file.write_bytes(content[: len(content) // 2])
    with pytest.raises(IadError, match="much of its picture is cut off"):
        read_image(file, size)


def test_what_pillow_opens_is_used_and_other_files_are_counted(tmp_path):
    for name in ("a.jfif", "b.avif", "c.ppm", "d.jp2"):
        write_image(tmp_path / name)
    write(tmp_path / "e.CR3", "")
    folder = ImageFolder(tmp_path)
    assert folder.images().sizes.tolist() == [[100, 80]] * 4
    assert folder.notes == ["Files that are not in a supported image format, left out: 1 (e.CR3)."]
