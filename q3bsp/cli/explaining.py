"""The commands that explain, check and plot a level's visibility."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from q3bsp.cli import options
from q3bsp.cli.arguments import check_output, parse_numbers, parse_place
from q3bsp.cli.opening import open_file, open_for_drawing
from q3bsp.cli.progress import shown_progress
from q3bsp.cli.terminal import FAILED, reporting, say, show
from q3bsp.errors import InputError
from q3bsp.files import write_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from q3bsp.world import World


# An unknown option is passed on as an argument, so that -64,0,32 is a point.
@click.command(context_settings={"ignore_unknown_options": True})
@options.file
@click.argument("a")
@click.argument("b")
@click.option("-o", "--output", type=options.PATH, metavar="OUT.lin", help="Write the line, for map editors.")
@click.option("--view", is_flag=True, help="Show the line in the viewer.")
@options.assets
@options.as_json
def why(
    file: Path, a: str, b: str, output: Path | None, view: bool, assets: tuple[Path, ...], as_json: bool
) -> None:
    """Find a sight line from A to B, and the portals that it crosses.

    Each is a leaf number or a point X,Y,Z. FILE is any Quake 3 .bsp, or a map to compile in memory.
    """
    places = parse_place(a, "A"), parse_place(b, "B")
    from q3bsp.analysis.why import explain
    from q3bsp.cli.explanations import why_report
    from q3bsp.formats.lin import write_lin

    with reporting(as_json):
        if output:
            _check_output(output, file, ".lin")
        world, game_data = open_for_drawing(file, assets) if view else (open_file(file, assets), None)
        answer = explain(world, *places, _antiportals(world, file, assets))
        if output and answer.line:
            write_file(output, write_lin(answer.trail))
        show(*why_report(world, *places, answer, output), as_json)
    if view and not answer.line:
        say("There is no line to show, so the viewer stays shut.")
    elif view:
        with reporting(), game_data or nullcontext():  # The one JSON object is out already.
            from q3bsp.viewer.window import run_viewer

            run_viewer(world, file.name, assets=game_data, trail=answer.trail)


@click.command()
@options.file
@options.assets
@options.as_json
def check(file: Path, assets: tuple[Path, ...], as_json: bool) -> None:
    """Validate a level, and find what its PVS wrongly hides.

    Exits with 1 on a fault. FILE is any Quake 3 .bsp, or a map to compile in memory.
    """
    from q3bsp.analysis.check import check as check_world
    from q3bsp.cli.explanations import check_report

    with reporting(as_json):
        world = open_file(file, assets)
        with shown_progress() as progress:
            findings = check_world(world, _antiportals(world, file, assets), progress)
        show(*check_report(findings, file, assets), as_json)
    if findings.faults:
        sys.exit(FAILED)


@click.command()
@options.file
@click.option(
    "-o", "--output", type=options.PATH, required=True, metavar="OUT.png|svg", help="Where to write."
)
@click.option(
    "--kind", type=click.Choice(["slice", "heat", "tree", "matrix"]), default="slice", show_default=True
)
@click.option("--at", metavar="X,Y,Z", help="The eye. For a slice, by default the start.")
@options.assets
@options.as_json
def plot(
    file: Path, output: Path, kind: str, at: str | None, assets: tuple[Path, ...], as_json: bool
) -> None:
    """Draw a slice, a heat map, the tree or the PVS. Needs no OpenGL."""
    eye = None if at is None else parse_numbers(at, "X,Y,Z", "--at")
    with reporting(as_json):
        _check_output(output, file, ".png", ".svg")
        world = open_file(file, assets)
        from q3bsp.analysis.figure import picture
        from q3bsp.viewer.camera import start_camera

        if eye:
            world.leaf_at(eye)  # Refuses a point that is out of range.
        elif kind == "slice":
            eye = start_camera(world.level).position
        write_file(output, picture(_drawing(world, kind, eye), file.name, output.suffix[1:].lower()))
        show(f"Wrote {output}", {"output": str(output), "kind": kind, "at": eye}, as_json)


def _drawing(world: "World", kind: str, eye: tuple[float, ...] | None) -> Callable[["Axes"], str]:
    import numpy as np

    from q3bsp.analysis import diagrams, plans
    from q3bsp.geometry.polygons import Polygons
    from q3bsp.viewer.mesh import build_mesh

    if kind == "heat":
        mesh = build_mesh(world.level)  # So that triangles count as they do in `render`.
        corners = mesh.vertices["position"][mesh.indexes].astype(np.float64)
        triangles, counts = (
            Polygons(corners, np.arange(0, len(corners) + 1, 3)),
            np.diff(mesh.first_index) // 3,
        )
        return partial(plans.draw_heat, world=world, triangles=triangles, counts=counts, eye=eye)
    if kind == "slice" and eye:
        return partial(plans.draw_slice, world=world, eye=eye)
    return partial(diagrams.draw_tree if kind == "tree" else diagrams.draw_matrix, world=world, eye=eye)


def _check_output(output: Path, file: Path, *suffixes: str) -> None:
    check_output(output, file)
    if output.suffix.lower() not in suffixes:
        raise InputError(f"{output}: the output's name must end in {' or '.join(suffixes)}")


def _antiportals(world: "World", file: Path, assets: tuple[Path, ...]) -> set[str]:
    from q3bsp.compiler.antiportals import scripted_antiportals
    from q3bsp.formats.assets import game_folder

    game = game_folder(file)
    return scripted_antiportals(world.level, [*([game] if game else []), *assets])
