"""Small jobs, where start-up is most of the time."""

import tempfile
from pathlib import Path

from bench.tables import Target
from bench.timing import Q3BSP, median_run, run, undisturbed_run

EXAMPLE = Path(__file__).parent.parent / "maps" / "brushes.json"


def measure_startup(work: Path) -> list[Target]:
    command = [*Q3BSP, "compile", str(EXAMPLE), "-o", str(work / "brushes.bsp")]
    with tempfile.TemporaryDirectory() as empty_cache:
        first = run(command, {"Q3BSP_CACHE_DIR": empty_cache})
    return [
        Target("`compile maps/brushes.json`, building the kernels", first.seconds, "s", at_most=25),
        Target("`compile maps/brushes.json`", undisturbed_run(command, 5).seconds, "s", at_most=3),
        Target(
            "`compile maps/brushes.json --light none`",
            undisturbed_run([*command, "--light", "none"], 5).seconds,
            "s",
            at_most=1.5,
        ),
        Target("`--help`", median_run([*Q3BSP, "--help"], 5).seconds, "s", at_most=0.2),
    ]
