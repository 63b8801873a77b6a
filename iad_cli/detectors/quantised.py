"""Frozen models with 8-bit weights, run by ONNX Runtime on the CPU."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is on by default, and is read on import

import onnxruntime


def write_quantised(model: torch.nn.Module, example: torch.Tensor, path: Path) -> None:
    """Write a model for inputs of the `example`'s shape. Its linear layers become 8-bit."""
    from onnxruntime.quantization import quantize_dynamic

    with _quiet():
        program = torch.onnx.export(model.eval(), (example,), dynamo=True, verbose=False)
        assert program
        exported = program.model_proto
        del exported.graph.value_info[:]  # the quantiser infers these shapes again
        # With the full range, sums overflow on processors without VNNI instructions.
        options = {"per_channel": True, "reduce_range": True, "op_types_to_quantize": ["MatMul"]}
        quantize_dynamic(exported, path, **options)


def open_session(path: Path) -> onnxruntime.InferenceSession:
    """Load any ONNX model, to run on as many threads as PyTorch does."""
    onnxruntime.disable_telemetry_events()  # for the releases that ignore the variable
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.force_spinning_stop", "1")  # PyTorch runs next
    return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


class QuantisedModel:
    """A model that `write_quantised` wrote."""

    def __init__(self, path: Path) -> None:
        self._session = open_session(path)
        (self._input,) = self._session.get_inputs()
        self.input_shape: list[int] = self._input.shape

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        return np.asarray(self._session.run(None, {self._input.name: inputs})[0])


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence the exporter's advice, which is for whoever wrote the model."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
