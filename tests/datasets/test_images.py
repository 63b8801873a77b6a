import numpy as np
import pytest
from PIL import ExifTags, Image

from iad_cli import IadError, load_dataset
from iad_cli.datasets.images import locate_images, read_image
from tests.generated import coco_text, experiment, write, write_image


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
    with pytest.raises(IadError, match="is 100 x 40, but is annotated as 50 x 50"):
        read_image(on_its_side, np.array([50, 50]))


@pytest.mark.parametrize(
    "folder", ["annotations", "annotations/images", "val2017", "images/val2017"]
)
def test_images_are_found_where_exports_keep_them(tmp_path, folder):
    write_image(tmp_path / folder / "b.jpg")
    file = write(tmp_path / "annotations/instances_val2017.json", coco_text())
    assert experiment(f"dataset.path={file}").dataset.images.folder == tmp_path / folder
