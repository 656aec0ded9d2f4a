"""The 13 OpenArena maps, beside q3map2."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean

from bench.peer import Peer, unpack_sources
from bench.tables import Target, print_table
from bench.timing import Q3BSP, median_run, run

SLOW_VIS_SECONDS = 15  # q3map2's.


def measure_real_maps(
    program: Path, game: Path, work: Path, skip: Sequence[str], reuse: bool
) -> list[Target]:
    sources = {
        name: path for name, path in unpack_sources(game, work / "sources").items() if name not in skip
    }
    peer = Peer(program, game, work / "q3map2")
    slow: list[float] = []

    def rows() -> Iterator[list[object]]:
        for name, source in sources.items():
            theirs = peer.compile(source, reuse=reuse)
            command = [*Q3BSP, "compile", str(source), "--assets", str(game), "--threads", "1"]
            run(command)
            ours = median_run(command, 3)
            their_seconds = theirs.bsp.cpu_seconds + theirs.vis.cpu_seconds
            if theirs.vis.cpu_seconds > SLOW_VIS_SECONDS:
                slow.append(their_seconds / ours.seconds)
            yield [name, their_seconds, ours.seconds, their_seconds / ours.seconds, ours.megabytes]

    print_table("Compile", ["Map", "q3map2 s", "q3bsp s", "Times faster", "q3bsp MB"], rows())
    if not slow:
        return []
    return [
        Target(f"`compile`, worst of {len(slow)} slow maps", min(slow), "times faster", at_least=10),
        Target("`compile`, their geometric mean", geometric_mean(slow), "times faster", at_least=10),
    ]
