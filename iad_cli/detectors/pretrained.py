"""Pretrained models are loaded in Hugging Face's format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import transformers

from iad_cli.core.errors import IadError


def load_pretrained(auto_class: Any, name: str, key: str = "detector.model") -> tuple[Any, Any]:
    """Return the model of this `name`, in evaluation mode, and its image processor."""
    with _loading(name, key):
        model = auto_class.from_pretrained(name)
        return model.eval(), transformers.AutoImageProcessor.from_pretrained(name)


def pretrained_config(name: str, key: str = "detector.model") -> dict[str, Any]:
    """Return a model's configuration, without loading its weights."""
    with _loading(name, key):
        return dict(transformers.PretrainedConfig.get_config_dict(name)[0])


@contextmanager
def _loading(name: str, key: str) -> Iterator[None]:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except (OSError, ValueError, ImportError) as error:
        reason = str(error).strip().splitlines()[0]
        if name.startswith((".", "/")) and not Path(name).is_dir():
            reason = "there is no such folder."
        raise IadError(f"{key}={name} cannot be loaded: {reason}") from error
