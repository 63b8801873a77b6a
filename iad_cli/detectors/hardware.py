"""Where torch's models run, in which precision, and with which random numbers."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


def pick_device() -> torch.device:
    """Return the GPU where there is one, else the CPU."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    return accelerator or torch.device("cpu")


def has_fast_bfloat16(device: torch.device) -> bool:
    """Tell whether `device` has bfloat16 instructions; emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type == "cpu":
        capabilities = torch.cpu.get_capabilities()
        return any(capabilities.get(name, False) for name in ("avx512_bf16", "amx_bf16"))
    return False


def pick_dtype(device: torch.device, precision: str) -> torch.dtype:
    """Return the type to compute in, for a `precision` of auto, bfloat16 or float32."""
    half = has_fast_bfloat16(device) if precision == "auto" else precision == "bfloat16"
    return torch.bfloat16 if half else torch.float32


@contextmanager
def seeded(generator: np.random.Generator) -> Iterator[None]:
    """Seed the generators that torch's layers and samplers draw on, and put them back after."""
    device = pick_device()
    with torch.random.fork_rng([] if device.type == "cpu" else None):
        torch.manual_seed(generator.integers(2**63))
        yield
