"""Device, precision and random seed for PyTorch models."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
import torch

from iad_cli.core.errors import IadError
from iad_cli.core.progress import stderr


@cache
def pick_device(name: str) -> torch.device:
    """Return the device that the key `device` names. `auto` is a GPU that works, or the CPU."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name == "auto":
        if accelerator and (fault := _fault_of(accelerator)):
            stderr.print(f"Warning: Models run on the CPU. {fault}")
            return torch.device("cpu")
        return accelerator or torch.device("cpu")
    device = torch.device(name)
    count = torch.accelerator.device_count() if accelerator else 0
    is_there = accelerator and accelerator.type == device.type and (device.index or 0) < count
    if device.type != "cpu" and not is_there:
        found = f"{count} of type {accelerator.type}" if accelerator else "none"
        raise IadError(f"device={name} is not available: of accelerators, PyTorch finds {found}.")
    if device.type != "cpu" and (fault := _fault_of(device)):
        raise IadError(f"device={name} is not available. {fault}")
    return device


def _fault_of(device: torch.device) -> str | None:
    """Return why a GPU cannot compute, if so. PyTorch lists GPUs that its build cannot use."""
    try:
        ones = torch.ones(1, 1, 2, 2, device=device)
        torch.conv2d(ones @ ones, ones).item()
    except RuntimeError as error:
        reason = str(error).strip().partition("\n")[0]
        return f"This build of PyTorch cannot compute on the {device.type} device: {reason}"
    return None


def has_fast_bfloat16(device: torch.device) -> bool:
    """Tell whether `device` has bfloat16 instructions; emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type == "cpu":
        if hasattr(torch.cpu, "get_capabilities"):  # missing in the oldest supported PyTorch
            capabilities = torch.cpu.get_capabilities()
            return any(capabilities.get(name, False) for name in ("avx512_bf16", "amx_bf16"))
        return bool(torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported())
    return False


def pick_dtype(device: torch.device, precision: str) -> torch.dtype:
    """Return the type to compute in, for a `precision` of auto, bfloat16 or float32."""
    half = has_fast_bfloat16(device) if precision == "auto" else precision == "bfloat16"
    return torch.bfloat16 if half else torch.float32


@contextmanager
def seeded(generator: np.random.Generator, device: str) -> Iterator[None]:
    """Seed PyTorch's global generators, and restore them afterwards."""
    with torch.random.fork_rng([] if pick_device(device).type == "cpu" else None):
        torch.manual_seed(generator.integers(2**63))
        yield
