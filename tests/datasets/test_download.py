import pytest

from iad_cli.core.errors import IadError
from tests.generated import experiment, voc_object, voc_xml, write


def test_voc_is_fetched_once_through_torchvision(monkeypatch):
    fetched = []

    def fetch(url, root, **_):
        fetched.append(url)
        devkit = root / "VOCdevkit" / "VOC2007"
        write(devkit / "ImageSets" / "Main" / "trainval.txt", "000005\n")
        write(devkit / "Annotations" / "000005.xml", voc_xml(voc_object("cat", [1, 1, 9, 9])))

    monkeypatch.setattr("torchvision.datasets.voc.download_and_extract_archive", fetch)
    for _ in range(2):
        with pytest.raises(
            IadError, match=r"needs the images 000005, and finds none in .*JPEGImages"
        ):
            _ = experiment("dataset.download=true").detection
    assert [url.rpartition("/")[2] for url in fetched] == ["VOCtrainval_06-Nov-2007.tar"]


def test_a_failed_download_names_the_other_way(monkeypatch):
    def fail(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr("torchvision.datasets.voc.download_and_extract_archive", fail)
    with pytest.raises(IadError, match=r"no network.*dataset\.path"):
        _ = experiment("dataset.download=true").detection
