"""A path's format is recognised where that is unambiguous, by the tests that formats declare."""

from pathlib import Path
from typing import Any, Literal

from iad_cli.core.errors import IadError, some_of
from iad_cli.datasets.formats import FORMATS, find_format, format_names, plug_in_names
from iad_cli.datasets.interface import Format, Reader
from iad_cli.datasets.source import files_under

Content = Literal["truth", "detections"]

_SECTIONS = {"truth": "dataset", "detections": "detector"}


def choose_format(path: Path, stated: str | None, content: Content) -> tuple[str, Format, Path]:
    """Return the name of the `stated` or recognised format, that format, and the path to read."""
    section = _SECTIONS[content]
    name = stated or _recognise(path, content)
    form = find_format(f"{section}.format", name, content)
    if path.is_file() or not form.is_one_file:
        return name, form, path
    files = files_under(path, form.suffix)
    if len(files) != 1:
        held = some_of(file.relative_to(path) for file in files) or f"no {form.suffix} file"
        raise IadError(f"{path} holds {held}. Set {section}.path to the one file to read.")
    return name, form, files[0]


def _recognise(path: Path, content: Content) -> str:
    """Try the layouts of folders, then suffixes and contents, and plug-ins only after those."""
    readers = _built_in_readers(content)
    for name, reader in readers.items():
        if reader.matches_folder and path.is_dir() and reader.matches_folder(path):
            return name
    files = _files_of_one_kind(path, content)
    if not files or (suffix := files[0].suffix.lower()) not in _built_in_suffixes():
        return _recognise_plug_in(path, content)
    candidates = {name: reader for name, reader in readers.items() if suffix in reader.suffixes}
    for name, reader in sorted(candidates.items(), key=lambda item: item[1].matches is None):
        if reader.matches is None or reader.matches(path, files):
            return name
    raise _cannot_tell(path, content)


def _recognise_plug_in(path: Path, content: Content) -> str:
    """Return the one plug-in whose suffix is at `path`. A failure names the broken plug-ins."""
    files = [path] if path.is_file() else files_under(path, "")
    reserved = _built_in_suffixes()
    files = [file for file in files if file.suffix.lower() not in reserved]
    fitting, faults = [], []
    for name in plug_in_names():
        try:
            suffix = FORMATS[name].suffix
        except IadError as error:
            faults.append(str(error))
            continue
        if any(file.name.lower().endswith(suffix) for file in files):
            fitting.append(name)
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise _cannot_tell(path, content, f", which fits {' and '.join(fitting)}")
    if path.is_file():
        reason = str(_cannot_tell(path, content))
    else:
        *others, last = _searched_suffixes()
        reason = f"{_SECTIONS[content]}.path={path} holds no {', '.join(others)} or {last} file."
    raise IadError(" ".join([reason, *faults]))


def _files_of_one_kind(path: Path, content: Content) -> list[Path]:
    """Return the file at `path`, or a folder's files of built-in formats if they share a suffix."""
    if path.is_file():
        return [path]
    side_files = {name for form in FORMATS.built_in.values() for name in form.side_files}
    files = [file for file in files_under(path, "") if file.name not in side_files]
    present = {file.suffix.lower() for file in files}
    kinds = [suffix for suffix in _searched_suffixes() if suffix in present]
    if len(kinds) > 1:
        raise _cannot_tell(path, content, f", which holds {' and '.join(kinds)} files")
    return [file for file in files if file.suffix.lower() in kinds]


def _built_in_readers(content: Content) -> dict[str, Reader[Any]]:
    readers = {name: getattr(form, content) for name, form in FORMATS.built_in.items()}
    return {name: reader for name, reader in readers.items() if reader}


def _searched_suffixes() -> list[str]:
    return list(dict.fromkeys(form.suffix for form in FORMATS.built_in.values()))


def _built_in_suffixes() -> set[str]:
    readers = *_built_in_readers("truth").values(), *_built_in_readers("detections").values()
    return {suffix for reader in readers for suffix in reader.suffixes}


def _cannot_tell(path: Path, content: Content, why: str = "") -> IadError:
    return IadError(
        f"Cannot tell the format of {path}{why}."
        f" Set {_SECTIONS[content]}.format to one of: {', '.join(format_names(content))}."
    )
