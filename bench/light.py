"""`q3bsp light` on the OpenArena maps, beside q3map2's light stage."""

from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean

from bench.peer import Peer
from bench.tables import Target, print_table
from bench.timing import Q3BSP, run, undisturbed_run


def measure_light(peer: Peer, sources: dict[str, Path], game: Path, reuse: bool) -> list[Target]:
    speedups, fast_seconds, two_threads, megabytes = [], [], [], []

    def rows() -> Iterator[list[object]]:
        for name, source in sources.items():
            theirs, unlit = peer.light(source, reuse=reuse), source.with_suffix(".unlit.bsp")
            run([*Q3BSP, "compile", source, "--assets", game, "--light", "none", "-o", unlit])
            light: list[str | Path] = [*Q3BSP, "light", unlit, "--map", source, "--assets", game]
            light += ["-o", source.with_suffix(".lit.bsp"), "--threads"]
            variants = ["1"], ["1", "--light", "fast"], ["2"]  # The last leaves its file, for audits.
            full, fast, two = (undisturbed_run([*light, *each], 3) for each in variants)
            speedups.append(theirs.cpu_seconds / full.seconds)
            fast_seconds.append(fast.seconds)
            two_threads.append(full.seconds / two.seconds)
            megabytes.append(max(full.megabytes, two.megabytes))
            ours = full.seconds, full.cpu_seconds, speedups[-1], two_threads[-1], megabytes[-1]
            yield [name, theirs.cpu_seconds, *ours, fast.seconds, fast.cpu_seconds]

    ours = "q3bsp s", "CPU s", "Times as fast", "Two threads against one", "MB"
    print_table("Light", ["Map", "q3map2 s", *ours, "`fast` s", "`fast` CPU s"], rows())
    threads = geometric_mean(two_threads)
    return [
        Target("`light`, geometric mean", geometric_mean(speedups), "times", at_least=10),
        Target("`light`, worst", min(speedups), "times", at_least=4),
        Target("`light --light fast`, slowest map", max(fast_seconds), "s", at_most=2),
        Target("`light`, two threads against one, geometric mean", threads, "times", at_least=1.7),
        Target("`light`, peak memory", max(megabytes), "MB", at_most=600),
    ]
