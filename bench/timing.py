"""Timing of whole processes."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Q3BSP = [sys.executable, "-m", "q3bsp"]
_MOST_STOLEN, _MOST_TRIES = 0.05, 30


@dataclass(frozen=True)
class Run:
    seconds: float  # On the clock, start-up and exit included.
    cpu_seconds: float
    megabytes: float  # Peak resident memory.
    output: str


def run(command: Sequence[str | Path], env: dict[str, str] | None = None) -> Run:
    """Run a command to its end. A failure raises, so that it can never pass for a fast time."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=errors, env={**os.environ, **(env or {})})
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(
                f"{' '.join(map(str, command))} failed:\n{output.read()[-2000:]}{errors.read()}"
            )
        return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, output.read())


def median_run(command: Sequence[str | Path], repeats: int) -> Run:
    """The median leaves out a first run that had to build kernels."""
    return _median([run(command) for _ in range(repeats)])


def undisturbed_run(command: Sequence[str | Path], repeats: int) -> Run:
    """As `median_run`, but a run is tried again if the host of a virtual machine took the cores away."""
    tries: list[tuple[float, Run]] = []
    while sum(stolen <= _MOST_STOLEN for stolen, _ in tries) < repeats and len(tries) < _MOST_TRIES:
        before, result = _stolen_seconds(), run(command)
        tries.append(((_stolen_seconds() - before) / result.seconds, result))
    return _median([result for _, result in sorted(tries, key=lambda each: each[0])[:repeats]])


def _median(runs: Sequence[Run]) -> Run:
    return sorted(runs, key=lambda each: each.seconds)[len(runs) // 2]


def _stolen_seconds() -> float:
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")
