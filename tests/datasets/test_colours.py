"""The annotator must see the object, whatever the file's colour mode."""

import numpy as np
import pytest
from PIL import Image

from iad_cli.campaign.spec.sources import ImageFolder
from iad_cli.datasets.images.reading import read_image
from tests.generated import write, write_image


def shown(path):
    return np.asarray(read_image(path, np.array(Image.open(path).size)).convert("L")).astype(int)


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
@pytest.mark.parametrize(("inks", "ground"), [([0], 255), ([255], 0), ([0, 255], 160)])
def test_ink_stands_out_from_a_transparent_ground(tmp_path, mode, inks, ground):
    image = Image.new("RGBA", (60, 40), (inks[0],) * 3 + (0,))
    for place, ink in enumerate(inks):
        image.paste((ink, ink, ink, 255), (10 + 20 * place, 10, 20 + 20 * place, 20))
    image.convert(mode).save(tmp_path / "a.png")
    assert shown(tmp_path / "a.png")[15, [0, 15, 35][: 1 + len(inks)]].tolist() == [ground, *inks]


@pytest.mark.parametrize("noise", [0, 5])
@pytest.mark.parametrize(("size", "side", "hot"), [(20, 8, 1), (200, 60, 4), (400, 6, 1)])
def test_hot_and_dead_pixels_leave_the_visible_range_to_the_object(
    tmp_path, noise, size, side, hot
):
    pixels = np.random.default_rng(0).normal(5000, noise, (size, size))
    pixels[5 : 5 + side, 5 : 5 + side] += 400
    pixels[-hot:, -hot:], pixels[0, -1] = 65_535, 0
    Image.fromarray(pixels.astype(np.uint16)).save(tmp_path / "a.tif")
    seen = shown(tmp_path / "a.tif")
    assert seen[5 : 5 + side, 5 : 5 + side].mean() - seen[:4, :4].mean() > 110


def test_further_pages_and_what_systems_leave_behind_are_counted(tmp_path):
    pages = [Image.new("L", (10, 10), level) for level in (0, 100, 200)]
    for name in ("stack.tif", "film.gif"):
        pages[0].save(tmp_path / name, save_all=True, append_images=pages[1:])
    for name in ("@eaDir/a.jpg/THUMB.jpg", "#recycle/b.jpg", "$Recycle.Bin/c.jpg", ".cache/d.png"):
        write_image(tmp_path / name)
    write(tmp_path / "Thumbs.db", "")
    write_image(tmp_path / "recycled/can.jpg")
    folder = ImageFolder(tmp_path)
    assert folder.images().names == ["film.gif", "recycled/can.jpg", "stack.tif"]
    assert [note.partition(" (")[0] for note in folder.notes] == [
        "Hidden images, thumbnails and images in recycle bins, left out: 4",
        "Pages or frames after a file's first, left out: 4",
    ]
