"""Reproduces the figures of docs/performance.md. Exits with 1 if a target is missed."""

import argparse
import sys
from pathlib import Path

from bench.real_maps import measure_real_maps
from bench.startup import measure_startup
from bench.tables import print_table


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("--peer", type=Path, required=True, help="the q3map2 program")
    parser.add_argument("--game", type=Path, default=Path("/usr/share/games/openarena/baseoa"))
    parser.add_argument("--work", type=Path, default=Path("build/bench"), help="a folder for the outputs")
    parser.add_argument(
        "--skip", nargs="+", default=[], metavar="MAP", help="oacmpdm10 takes q3map2 30 minutes"
    )
    parser.add_argument("--reuse-peer", action="store_true", help="keep q3map2's results in the work folder")
    args = parser.parse_args()
    work = args.work.resolve()
    work.mkdir(parents=True, exist_ok=True)

    targets = measure_startup(work)
    targets += measure_real_maps(args.peer.resolve(), args.game.resolve(), work, args.skip, args.reuse_peer)
    print_table("Targets", ["Work", "Target", "Measured", "Met"], (target.row() for target in targets))
    return int(not all(target.met for target in targets))


if __name__ == "__main__":
    sys.exit(main())
