"""Times one command: wall clock, CPU and peak memory, its children included."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

BRIMSTONE = (sys.executable, "-m", "brimstone")

# A child's peak memory starts at its parent's, so a small process starts the command.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as cost:
    seconds = time.perf_counter() - started
    print(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024**2, file=cost)
sys.exit(status != 0)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_gb: float  # of the largest process, with the mapped files that it touched


def measure(*command: object, stdout: Path | None = None) -> Cost:
    """Run a command to its end. If it fails, stop with its messages."""
    words = list(map(str, command))
    with tempfile.NamedTemporaryFile("r") as cost, Path(stdout or os.devnull).open("wb") as output:
        launcher = [sys.executable, "-S", "-c", _LAUNCHER, cost.name]
        done = subprocess.run([*launcher, *words], stdout=output, stderr=subprocess.PIPE, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(words)} failed:\n{done.stderr}")
        return Cost(*map(float, cost.read().split()))


def peer(name: str) -> str:
    return shutil.which(name) or sys.exit(f"This benchmark needs {name} on PATH.")
