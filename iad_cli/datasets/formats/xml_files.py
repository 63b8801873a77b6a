"""Safe parsing and writing of XML, for the VOC, CVAT and Label Studio formats."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, SubElement, indent, tostring

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from iad_cli.core.errors import IadError
from iad_cli.core.limits import MAX_NESTING
from iad_cli.datasets.source import check_size, read_text


def read_xml(path: Path) -> Element:
    """Parse an XML file and return its root."""
    root, *_ = _xml_elements(path)
    return root


def xml_root_tag(path: Path) -> str:
    """Return the tag of an XML file's root, without parsing the rest."""
    return next(_xml_elements(path)).tag


def _xml_elements(path: Path) -> Iterator[Element]:
    """Parse XML, in the encoding that it declares, without expanding entities."""
    check_size(path)
    depth = 0
    try:
        with path.open("rb") as stream:
            for event, element in iterparse(stream, events=("start", "end")):
                depth += 1 if event == "start" else -1
                if depth > MAX_NESTING:
                    raise IadError(f"{path} is nested deeper than the limit of {MAX_NESTING}.")
                if event == "start":
                    yield element
    except DefusedXmlException:
        raise IadError(f"{path} declares XML entities, which are not read. Remove them.") from None
    except (LookupError, ValueError):
        raise IadError(f"{path} declares an encoding that is not read. Save it as UTF-8.") from None
    except ParseError as error:
        read_text(path)  # Another encoding is the likelier cause, and has its own message.
        raise IadError(f"{path} is not valid XML: {error}.") from None


def add_children(parent: Element, **children: object) -> None:
    """Give an XML element a child for each tag, with its value as the text."""
    for tag, value in children.items():
        is_text = not isinstance(value, int | float)
        SubElement(parent, tag).text = str(value) if is_text else f"{value:.10g}"


def xml_text(root: Element) -> str:
    """Serialise a document. Control characters are an error, because XML cannot hold them."""
    indent(root)
    text = tostring(root, encoding="unicode")
    if found := re.search(r"[^<>\"]{0,40}[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]", text):
        raise IadError(f"XML cannot hold the last character of {found[0]!r}. Export COCO or CSV.")
    return f"{text}\n"
