"""Digests of the code behind a result, so that a cache key changes whenever that code does."""

from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import grimp

from iad_cli.storage.files import digest, digest_path

PACKAGE = Path(__file__).parents[1]
LIBRARIES = {
    "PIL": "pillow",
    "sklearn": "scikit-learn",
    **{
        n: n
        for n in ("numpy", "onnxruntime", "pycocotools", "scipy", "timm", "torch", "torchvision")
    },
    "transformers": "transformers",
}
"""The libraries whose version can change a result: the name to import, and the name on PyPI."""


def digest_class(kind: type) -> str:
    """Digest the module of a class, and the modules of its base classes from this package."""
    ours = [base for base in kind.__mro__ if base.__module__.startswith(f"{PACKAGE.name}.")]
    return digest([digest_source(base.__module__) for base in (kind, *ours)])


@cache
def digest_source(module: str) -> str:
    """Digest a module, all our modules that it imports at any depth, and the libraries' versions.

    Imports inside functions count too. For another package, such as a plug-in, all files count.
    """
    top = module.partition(".")[0]
    if top == PACKAGE.name:
        used = {module, *_import_graph().find_upstream_modules(module)}
        return digest({name: source for name in used if (source := _identify(name))})
    if (spec := find_spec(top)) is None:
        return ""
    folders = map(Path, spec.submodule_search_locations or [])
    files = sorted(file for folder in folders for file in folder.rglob("*.py"))
    return digest([digest_path(f) for f in files or [Path(str(spec.origin))] if f.is_file()])


@cache
def _import_graph() -> grimp.ImportGraph:
    return grimp.build_graph(PACKAGE.name, include_external_packages=True, cache_dir=None)


@cache
def _identify(module: str) -> str:
    """Return a library's version, the digest of one of our files, or else an empty string."""
    if module in LIBRARIES:
        return version(LIBRARIES[module])
    top, *parts = module.split(".")
    file = PACKAGE.joinpath(*parts).with_suffix(".py")
    return digest(file.read_text("utf-8")) if top == PACKAGE.name and file.is_file() else ""
