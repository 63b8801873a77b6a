"""What the benchmarks share: timing a command, and naming the machine."""

import os
import platform
import re
import subprocess
import sys
import time
from pathlib import Path


def time_iad(*arguments: str) -> tuple[float, float]:
    """Run `iad` in a process of its own; return its seconds and its peak memory in GB."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "iad_cli", *arguments], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"iad {' '.join(arguments)} failed")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def machine() -> str:
    """Describe this Linux machine."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"
