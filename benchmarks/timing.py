"""Times one command: wall clock, CPU and peak memory, its children included."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

BRIMSTONE = (sys.executable, "-m", "brimstone")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_gb: float  # of the largest process, with the mapped files that it touched


def measure(*command: object, stdout: Path | None = None) -> Cost:
    """Run a command to its end. If it fails, stop with its messages."""
    with tempfile.TemporaryFile("w+") as messages, Path(stdout or os.devnull).open("wb") as output:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=messages)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            messages.seek(0)
            sys.exit(f"{' '.join(map(str, command))} failed:\n{messages.read()}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024**2)


def peer(name: str) -> str:
    return shutil.which(name) or sys.exit(f"This benchmark needs {name} on PATH.")
