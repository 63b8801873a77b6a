"""Loading of Hugging Face models, with short errors."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import transformers
from safetensors import SafetensorError

from iad_cli.core.errors import IadError

_NO_CONNECTION = {"ConnectError", "ConnectTimeout", "ProxyError", "OfflineModeIsEnabled"}
_CUT_OFF = {"RemoteProtocolError", "ReadError", "ReadTimeout", "ChunkedEncodingError"}
"""Names of errors of the Hub's client, whose HTTP library differs between its versions."""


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
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)  # it warns of every retry
    transformers.logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # the Hub's client has no common base for its errors
        if (reason := _explain(error, name, key)) is None:
            raise
        raise IadError(f"{key}={name} cannot be loaded: {reason}") from error


def _explain(error: BaseException, name: str, key: str) -> str | None:
    """Return the root cause of a failure. transformers reports most causes as a wrong name."""
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    kinds = {type(cause).__name__ for cause in causes}
    if name.startswith((".", "/")) and not Path(name).is_dir():
        return "there is no such folder."
    if any(isinstance(cause, SafetensorError) for cause in causes):
        if Path(name).is_dir():
            return "its weights are damaged or cut short. Copy the folder again."
        return (
            f"its cached weights are damaged. `hf download {name} --force-download` replaces them."
        )
    if kinds & _CUT_OFF or any("Consistency check failed" in str(cause) for cause in causes):
        return "its download from the Hugging Face Hub was cut off. Run the command again."
    if kinds & _NO_CONNECTION or "LocalEntryNotFoundError" in kinds:
        return (
            "it is not on this machine yet, and there is no connection to the Hugging Face Hub."
            f" Connect once, or download it elsewhere and set {key} to its folder."
        )
    if isinstance(error, OSError | ValueError | ImportError):
        return str(error).strip().partition("\n")[0]
    return None
