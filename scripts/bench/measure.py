"""What the benchmarks share: timing a command, and naming the machine."""

import os
import platform
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

SAMPLE_SECONDS = 0.1


def time_iad(*arguments: str, python: str = sys.executable) -> tuple[float, float]:
    """Run `iad`; return its seconds, and the peak memory in GB of all its processes together."""
    start, together = time.perf_counter(), 0
    command = [python, "-P", "-m", "iad_cli", *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        together = max(together, _resident_kilobytes(process.pid))
        time.sleep(SAMPLE_SECONDS)
    if ended[1]:
        sys.exit(f"iad {' '.join(arguments)} failed")
    return time.perf_counter() - start, max(together, ended[2].ru_maxrss) * 1024 / 1e9


def machine() -> str:
    """Describe this Linux machine."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"


def _resident_kilobytes(pid: int, field: str = "VmRSS") -> int:
    """Add up a process and its descendants. They map its libraries, which count only once."""
    total = 0
    with suppress(OSError, TypeError):  # it has just ended
        status = Path(f"/proc/{pid}/status").read_text()
        total = sum(map(int, re.findall(rf"{field}:\s*(\d+)", status)))
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(
                _resident_kilobytes(int(c), "RssAnon") for c in children.read_text().split()
            )
    return total
