"""Runs a command, and tells its time and memory."""

import subprocess
import sys
from pathlib import Path

# A child's peak memory starts at its parent's, so a small process stands between the two.
_LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
_, status, usage = os.wait4(child.pid, 0)
print(status, time.perf_counter() - start, usage.ru_maxrss / 1024)
"""


def measure(command: list[str], folder: Path) -> tuple[float, float]:
    """Seconds, and the peak resident MiB of the largest process, as `time -v` reports it."""
    report = subprocess.check_output([sys.executable, "-S", "-c", _LAUNCHER, *command], cwd=folder)
    status, seconds, mib = map(float, report.split())
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return seconds, mib
