"""What `why` and `check` report, as text and as the fields of a JSON object."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from q3bsp.analysis.check import Findings
from q3bsp.analysis.why import Explanation, Verdict
from q3bsp.cli.arguments import Place
from q3bsp.cli.reports import Report, sight_report
from q3bsp.world import World

_PLACES_IN_TEXT, _PLACES_IN_JSON = 5, 1000
_VERDICTS = {
    Verdict.SEEN: "visible: a real sight line joins the two leaves",
    Verdict.ONLY_DETAIL: "marked visible, and only detail is in the way, which the PVS ignores",
    Verdict.NO_LINE: "marked visible, but no line was found: the PVS is loose, or the gap very narrow",
    Verdict.HIDDEN: "hidden: the PVS hides it, and no line was found",
    Verdict.ANTIPORTAL: "hidden on purpose: there is a line, but it crosses an antiportal",
    Verdict.FAR_PLANE: "hidden on purpose: there is a line, but it is longer than the map's _farplanedist",
    Verdict.GRAZING: "hidden: there is a line, but it grazes a wall or a leaf's edge, and may be ignored",
    Verdict.WRONGLY_HIDDEN: "wrongly hidden: the PVS hides it, yet a real sight line joins the two leaves",
    Verdict.NOT_EMPTY: "hidden: a leaf that is not empty neither sees nor is seen",
}
_DIRECT = {
    "clear": "The points themselves see each other.",
    "detail": "Between the points themselves, only detail is in the way.",
    "wall": "Between the points themselves, a wall is in the way.",
}


def why_report(world: World, a: Place, b: Place, answer: Explanation, output: Path | None) -> Report:
    places, fields = sight_report(world, a, b)
    lines = [*places.splitlines()[:2], _VERDICTS[answer.verdict]]
    lines += [_DIRECT[answer.direct]] if answer.direct else []
    if answer.line:
        lines.append(f"  from    {_typed(answer.line[0])}")
        for portal in answer.portals:
            lines.append(f"  portal  {_typed(portal.at):<30} leaf {portal.leaves[0]} to {portal.leaves[1]}")
        lines.append(f"  to      {_typed(answer.line[1])}")
    if output:
        lines.append(f"Wrote {output}" if answer.line else f"There is no line, so {output} is not written.")
    written = {"output": str(output) if output and answer.line else None}
    return Report("\n".join(lines), fields | asdict(answer) | written)


def check_report(findings: Findings, file: Path, assets: Sequence[Path]) -> Report:
    count, sight = len(findings.faults), findings.sight
    lines = [f"{file}: {count or 'no'} fault{'s' * (count != 1)} found"]
    lines += (f"  fault    {fault}" for fault in findings.faults)
    lines += (f"  warning  {warning}" for warning in findings.warnings)
    fields: dict[str, Any] = {"file": str(file), "ok": not count}
    fields |= {"faults": findings.faults, "warnings": findings.warnings}
    if sight is None:
        return Report("\n".join(lines), fields | {"pairs_wrongly_hidden": 0, "misses": []})

    share = sight.pairs_proven / sight.pairs_visible if sight.pairs_visible else 1.0
    lines.append(
        f"  proven   {share:.1%} of the {sight.pairs_visible:,} pairs marked visible, by {sight.rays:,} rays"
    )
    level = shlex.join([str(file), *(word for folder in assets for word in ("--assets", str(folder)))])
    for miss in sight.misses[:_PLACES_IN_TEXT]:
        lines += (
            f"Leaf {miss.leaves[0]} sees leaf {miss.leaves[1]}, which the PVS hides:",
            f"  q3bsp why {level} {_typed(miss.eye)} {_typed(miss.target)}",
            f"  q3bsp render {level} -o miss.png --at {_typed(miss.eye)} --angles {_typed(miss.angles)}",
        )
    fields |= {
        "rays": sight.rays,
        "pairs_visible": sight.pairs_visible,
        "pairs_proven": sight.pairs_proven,
        "share_proven": share,
        "pairs_wrongly_hidden": len(sight.misses),
        "misses": [asdict(miss) for miss in sight.misses[:_PLACES_IN_JSON]],
    }
    return Report("\n".join(lines), fields)


def _typed(numbers: Iterable[float]) -> str:
    return ",".join(f"{number + 0.0:.12g}" for number in numbers)
