"""A digest of the code behind a result, so that a cache key changes whenever that code does."""

import re
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from iad_cli.storage.files import digest, digest_path

PACKAGE = Path(__file__).parents[1]
LIBRARIES = {
    "PIL": "pillow",
    "sklearn": "scikit-learn",
    **{n: n for n in ("numpy", "pycocotools", "scipy", "timm", "torch", "torchvision")},
    "transformers": "transformers",
}
"""These libraries do the arithmetic. Each module's name leads to its distribution's."""

_IMPORT = re.compile(r"^ *(?:import ([\w.]+)|from ([\w.]+) import (\([^)]*\)|.*))", re.MULTILINE)


def digest_class(kind: type) -> str:
    """Digest the module of a class, and those of its bases that are ours."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith(f"{PACKAGE.name}.")]
    return digest([digest_source(base.__module__) for base in (kind, *ours)])


@cache
def digest_source(module: str) -> str:
    """Digest a module, all of ours that it imports at any depth, and their libraries' versions.

    Late imports count too. Of another package, such as a plug-in's, every source file counts.
    """
    top = module.partition(".")[0]
    if top != PACKAGE.name:
        if (spec := find_spec(top)) is None:
            return ""
        folders = map(Path, spec.submodule_search_locations or [])
        files = sorted(file for folder in folders for file in folder.rglob("*.py"))
        return digest([digest_path(f) for f in files or [Path(str(spec.origin))] if f.is_file()])
    sources: dict[str, str] = {}
    waiting = [module]
    while waiting:
        if (name := waiting.pop()) not in sources:
            sources[name], imported = _read(name)
            waiting += imported
    return digest({name: source for name, source in sources.items() if source})


@cache
def _read(name: str) -> tuple[str, list[str]]:
    """Return what identifies a module, and the names that it imports."""
    top, *parts = name.split(".")
    if top != PACKAGE.name:
        return (version(LIBRARIES[top]) if top in LIBRARIES else ""), []
    file = PACKAGE.joinpath(*parts).with_suffix(".py")
    if not file.is_file():  # it is a package, or a name inside a module
        return "", []
    text, imported = file.read_text(encoding="utf-8"), []
    for plain, home, names in _IMPORT.findall(text):
        if (plain or home).startswith(f"{PACKAGE.name}."):
            imported += [plain or home, *(f"{home}.{n}" for n in re.findall(r"\w+", names))]
        else:
            imported.append((plain or home).partition(".")[0])
    return digest(text), imported
