"""Whether a level is sound: its records, and then its PVS."""

from collections.abc import Collection
from dataclasses import dataclass

from q3bsp.analysis.judge import Judge
from q3bsp.analysis.rays import RayReport, probe_pvs
from q3bsp.analysis.records import box_warnings, record_faults, record_warnings
from q3bsp.progress import Progress, Stages, no_progress
from q3bsp.world import World


@dataclass(frozen=True)
class Findings:
    faults: list[str]
    warnings: list[str]
    sight: RayReport | None  # None if there is no PVS.


def check(world: World, antiportals: Collection[str] = (), progress: Progress = no_progress) -> Findings:
    """The same level always gives the same findings."""
    level, judge, sight = world.level, Judge(world, antiportals), None
    faults = list(record_faults(level))
    if level.pvs:
        with Stages(progress)("rays") as advance:
            sight = probe_pvs(judge, level.pvs, advance)
        if count := len(sight.misses):
            faults.append(
                f"the PVS hides what can be seen, for {count:,} pair{'s' * (count > 1)} of clusters"
            )
    return Findings(faults, [*record_warnings(world), *box_warnings(level, judge.layout)], sight)
