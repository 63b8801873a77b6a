"""Detection of a file's format from its contents, and of a folder's from its files."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal

from iad_cli.core.errors import IadError, some_of
from iad_cli.core.names import split_named, split_of
from iad_cli.datasets.formats.foreign import describe_content, name_by_path, name_foreign_format
from iad_cli.datasets.formats.interface import Format, Reader
from iad_cli.datasets.formats.table import FORMATS, find_format, format_names, plug_in_names
from iad_cli.datasets.source import annotation_files, files_under

Content = Literal["truth", "detections"]

SAMPLED_FILES = 30
"""About this many files are inspected for each folder and suffix."""


@dataclass(frozen=True)
class Reading:
    """One way to read a path: a format and its files."""

    name: str
    form: Format
    paths: dict[str, Path]
    """The file of each split by split name, or else one path under the name ""."""
    notes: tuple[str, ...] = ()
    """Notes on what else the folder contains."""

    @property
    def path(self) -> Path:
        return next(iter(self.paths.values()))


@dataclass(frozen=True)
class Recogniser:
    """Detector of the format at `path`. Errors name the settings under `section`."""

    path: Path
    content: Content
    section: str

    def choose(self, stated: str | None) -> Reading:
        """Return the reading, in the `stated` format if given. If several fit, raise an error."""
        if self.path.is_file():
            return self._reading(stated or self._format_of_file(), self.path)
        found, unknown, errors = self._group_by_format()
        readings = [r for name, files in found.items() for r in self._readings(name, files)]
        for name, reader in self._readers.items():
            if stated in (None, name) and (home := reader.find_layout(self.path)):
                rivals = [] if stated else [r for r in readings if r.name != name]
                others = [self._setting_for(reading, readings) for reading in rivals]
                beside = {f.parent for f in found.get(name, ()) if not f.is_relative_to(home)}
                others += [f"{self.section}.path={folder}" for folder in sorted(beside)]
                note = f"{home} is read as {name}. {self.path} also holds {some_of(others)}."
                return replace(self._reading(name, self.path), notes=(note,) * bool(others))
        if stated:
            readings = [r for r in readings if r.name == stated] or self._by_suffix(stated)
        elif errors and not readings:
            raise errors[0]
        elif not readings:
            readings = self._fallbacks(unknown)
            readings = readings or self._by_suffix(self._format_of_unknown(unknown))
        if len(readings) > 1:
            choices = some_of((self._setting_for(reading, readings) for reading in readings), 8)
            raise IadError(f"{self.path} can be read in several ways. Set one key: {choices}.")
        return replace(readings[0], notes=self._unread_notes(readings[0], unknown))

    @property
    def _readers(self) -> dict[str, Reader[Any]]:
        readers = {name: getattr(form, self.content) for name, form in FORMATS.built_in.items()}
        return {name: reader for name, reader in readers.items() if reader}

    def _reading(self, name: str, path: Path) -> Reading:
        return Reading(name, find_format(f"{self.section}.format", name, self.content), {"": path})

    def _match(self, file: Path) -> str | None:
        fitting = ((n, r) for n, r in self._readers.items() if r.may_read(file))
        return next((name for name, reader in fitting if reader.matches(file)), None)

    def _format_of_file(self) -> str:
        suffix = self.path.suffix.lower()
        if name := self._match(self.path):
            return name
        if suffix not in _built_in_suffixes():
            return self._plug_in_format()
        foreign = name_foreign_format(self.path)
        owners = [name for name, reader in self._readers.items() if suffix in reader.own_suffixes]
        if foreign or not owners:
            raise self._unsupported(self.path, foreign)
        return owners[0]

    def _group_by_format(self) -> tuple[dict[str, list[Path]], list[Path], list[IadError]]:
        """Return the files of each format, the files of unknown format, and any read errors."""
        groups, suffixes = defaultdict(list), _built_in_suffixes()
        names = {name for reader in self._readers.values() for name in reader.file_names}
        for file in annotation_files(self.path, ""):
            if (suffix := file.suffix.lower()) in suffixes or file.name in names:
                groups[file.parent, suffix].append(file)
        found: dict[str | None, list[Path]] = defaultdict(list)
        errors = []
        for file in (file for group in groups.values() for file in _sample(group)):
            try:
                found[self._match(file)].append(file)
            except IadError as error:
                errors.append(error)
                found[None].append(file)
        return {name: files for name, files in found.items() if name}, found[None], errors

    def _readings(self, name: str, files: list[Path]) -> list[Reading]:
        if not (reading := self._reading(name, self.path)).form.is_one_file:
            places = getattr(reading.form, self.content).locate(files)
            return [self._reading(name, self._dataset_root(place)) for place in places]
        # Beside its instances, COCO publishes keypoints and stuff in the same format.
        if any(file.name.startswith("instances_") for file in files):
            files = [f for f in files if not f.name.startswith(("person_keypoints_", "stuff_"))]
        splits = [split_named(file.relative_to(self.path).as_posix()) or "" for file in files]
        if self.content == "truth" and all(splits) and len(set(splits)) == len(files) > 1:
            return [replace(reading, paths=dict(zip(splits, files, strict=True)))]
        return [self._reading(name, file) for file in files]

    def _dataset_root(self, place: Path) -> Path:
        """Go up to the folder that holds all splits, because a split may have only empty files.

        For detections, subfolders are part of the image names, except Ultralytics' labels/.
        """
        if not place.is_relative_to(self.path):
            return self.path
        if place.is_file() or self.content == "detections":
            return place if place.is_file() or place.name == "labels" else self.path
        parts = place.relative_to(self.path).parts
        return self.path.joinpath(*takewhile(lambda part: not split_of(f"{part}/"), parts))

    def _by_suffix(self, name: str) -> list[Reading]:
        """Return the readings in format `name`, choosing files by suffix and not by contents."""
        if not (reading := self._reading(name, self.path)).form.is_one_file:
            return [reading]
        if not (files := files_under(self.path, suffix := reading.form.suffix)):
            raise IadError(f"{self.path} holds no {suffix} file. Set {self.section}.path to one.")
        return self._readings(name, files)

    def _fallbacks(self, files: list[Path]) -> list[Reading]:
        found = {
            name: [file for file in files if reader.may_read(file) and reader.fallback(file)]
            for name, reader in self._readers.items()
        }
        return [r for name, own in found.items() if own for r in self._readings(name, own)]

    def _format_of_unknown(self, files: list[Path]) -> str:
        """Return the format of a folder in which no file was recognised, or raise an error."""
        try:
            return self._plug_in_format()
        except IadError:
            files = [file for file in files if file.suffix.lower() not in _CONFIG_SUFFIXES]
            if not files:
                raise
        if len(files) == 1:
            return replace(self, path=files[0])._format_of_file()
        if foreign := name_foreign_format(files[0]):
            raise self._unsupported(files[0], foreign)
        names = some_of(file.relative_to(self.path) for file in files)
        raise IadError(
            f"{self.path} holds {names}, in no format that is read as {self._what}. Set"
            f" {self.section}.path to one of them, to see what it lacks."
        )

    def _plug_in_format(self) -> str:
        """Return the one plug-in whose suffix occurs here. An error also names broken plug-ins."""
        reserved, fitting, errors = _built_in_suffixes(), [], []
        files = [f for f in annotation_files(self.path, "") if f.suffix.lower() not in reserved]
        for name in plug_in_names():
            try:
                suffix = FORMATS[name].suffix
            except IadError as error:
                errors.append(str(error))
                continue
            if any(file.name.lower().endswith(suffix) for file in files):
                fitting.append(name)
        if len(fitting) == 1:
            return fitting[0]
        fits = f", which fits {' and '.join(fitting)}" * bool(fitting)
        reason = f"Cannot tell the format of {self.path}{fits}. {self._choices}"
        named = ((file, name_by_path(file, self.path)) for file in files if not fitting)
        if unread := next(((file, name) for file, name in named if name), None):
            reason = str(self._unsupported(*unread))
        elif self.path.is_dir() and not fitting:
            reason = f"{self.section}.path={self.path} holds no .xml, .json, .txt or .csv file."
        raise IadError(" ".join([reason, *errors * (not fitting)]))

    def _setting_for(self, reading: Reading, among: list[Reading]) -> str:
        """Return the setting that selects a `reading`, and what it would read."""
        if sum(other.name == reading.name for other in among) > 1:
            return f"{self.section}.path={reading.path} ({reading.name})"
        places = (path.relative_to(self.path).as_posix() for path in reading.paths.values())
        return f"{self.section}.format={reading.name} ({' and '.join(places)})"

    def _unread_notes(self, reading: Reading, unknown: list[Path]) -> tuple[str, ...]:
        """Return a note on unused files, except those that the reader counts as skipped."""
        unread = [
            file.relative_to(self.path)
            for file in unknown
            if file.suffix.lower() not in (*_CONFIG_SUFFIXES, ".txt")
            and file not in reading.paths.values()
            and not (file.is_relative_to(reading.path) and file.suffix == reading.form.suffix)
        ]
        return (f"Files in no supported format, ignored: {some_of(unread)}.",) * bool(unread)

    def _unsupported(self, file: Path, foreign: str | None) -> IadError:
        if foreign:
            return IadError(f"{file} looks like {foreign}, which cannot be read as {self._what}.")
        problem = f"{file} is in no format that is read as {self._what}.{describe_content(file)}"
        return IadError(f"{problem} {self._choices}")

    @property
    def _what(self) -> str:
        return "ground truth" if self.content == "truth" else "detections"

    @property
    def _choices(self) -> str:
        return f"Set {self.section}.format to one of: {', '.join(format_names(self.content))}."


_CONFIG_SUFFIXES = (".yaml", ".yml", ".data")


def _sample(files: list[Path]) -> Iterator[Path]:
    """Yield an even sample of the files. Empty ones (images without objects) show no format."""
    filled = [file for file in files if file.is_file() and file.stat().st_size] or files
    yield from filled[:: len(filled) // SAMPLED_FILES + 1]


def _built_in_suffixes() -> set[str]:
    forms = FORMATS.built_in.values()
    readers = (reader for form in forms for reader in (form.truth, form.detections) if reader)
    return {suffix for reader in readers for suffix in reader.suffixes}
