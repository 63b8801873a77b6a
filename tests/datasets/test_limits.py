import os
import struct
import zlib

import pytest

from iad_cli import IadError, load_dataset
from iad_cli.core import limits
from iad_cli.datasets.images.reading import read_size
from tests.generated import voc_object, voc_xml, write, write_image


@pytest.mark.parametrize("name", ["t.json", "t.xml", "t.csv", "t.yaml"])
def test_an_oversized_file_is_refused_unread(tmp_path, detect, name):
    os.truncate(write(tmp_path / name, ""), limits.MAX_FILE_BYTES + 1)  # sparse
    with pytest.raises(IadError, match="larger than the limit"):
        load_dataset(tmp_path / name)
    with pytest.raises(IadError, match=r"larger than the limit of 4\.0 GB"):
        detect("unused", "", at=name)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.xml", "<annotation>" * 100_000),
        ("t.json", '{"info":' + "[" * 100_000),
        ("t.yaml", "names: " + "[" * 100_000),
    ],
    ids=["xml", "json", "yaml"],
)
def test_deep_nesting_is_refused(truth, name, text):
    with pytest.raises(IadError, match="nested deeper than the limit"):
        truth(name, text)


@pytest.mark.parametrize("entity", ['"cat"', 'SYSTEM "{}"'])
def test_xml_entities_are_not_expanded(truth, tmp_path, entity):
    entity = entity.format(write(tmp_path / "other.txt", "cat").as_uri())
    body = voc_xml(voc_object("NAME", [1, 1, 9, 9])).replace("NAME", "&e;")
    with pytest.raises(IadError, match="declares XML entities"):
        truth("t.xml", f"<!DOCTYPE annotation [<!ENTITY e {entity}>]>{body}")


@pytest.mark.parametrize("side", [13_100, 100_000])
def test_a_huge_image_is_refused_by_its_header(tmp_path, side):
    file = write_image(tmp_path / "a.png")
    png = file.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    file.write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    with pytest.raises(IadError, match="more than the limit of 170,000,000 pixels"):
        read_size(file)


def test_too_many_proposals_for_one_pair_are_refused(detect):
    with pytest.raises(IadError, match=r"20,001 boxes for dog in b\.jpg, over the limit"):
        detect("dog.txt", "b 0.5 11 21 40 60\n" * (limits.MAX_PROPOSALS_PER_PAIR + 1))
