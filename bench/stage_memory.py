"""Compiles one map on two threads, and prints each stage's time and peak memory as JSON. Needs Linux."""

import json
import re
import sys
from dataclasses import asdict
from pathlib import Path

import q3bsp


def main() -> None:
    megabytes = {}

    def watch(stage: str, done: float) -> None:
        if stage not in megabytes:
            Path("/proc/self/clear_refs").write_text("5")  # Starts the peak afresh.
        (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
        megabytes[stage] = int(kilobytes) / 1024

    world = q3bsp.compile_map(sys.argv[1], threads=2, progress=watch)
    assert world.summary
    print(json.dumps({**asdict(world.figures), **asdict(world.summary), "megabytes": megabytes}))


if __name__ == "__main__":
    main()
