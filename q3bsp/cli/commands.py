"""The commands. Each imports what it needs when it runs, so that none waits for another's libraries."""

import time
from dataclasses import asdict
from enum import StrEnum
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from q3bsp.cli.arguments import check_level_output, check_output, parse_numbers, parse_place, parse_size
from q3bsp.cli.progress import shown_progress
from q3bsp.cli.terminal import LEAKED, describe, fail, reporting, show
from q3bsp.errors import InputError, LeakError
from q3bsp.files import is_map, read_file, write_file
from q3bsp.formats.lin import write_lin

if TYPE_CHECKING:
    from q3bsp.world import World

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich would double the time that --help takes.
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Vis(StrEnum):
    NONE = "none"
    FAST = "fast"
    FULL = "full"


# `readable=False` leaves an unreadable file to the library: that is bad input, not wrong usage.
File = Annotated[
    Path,
    typer.Argument(metavar="FILE", readable=False, help="Any Quake 3 .bsp, or a map to compile in memory."),
]
Assets = Annotated[
    list[Path] | None,
    typer.Option(metavar="DIR", help="A folder of game data to compile with, such as baseq3. Repeatable."),
]
VisChoice = Annotated[Vis, typer.Option("--vis", help="fast is cheap and looser; none marks all as visible.")]
Budget = Annotated[
    float | None,
    typer.Option(min=0, metavar="SECONDS", help="End on time, with a looser but still safe PVS."),
]
Threads = Annotated[int | None, typer.Option(min=1, metavar="N", help="By default, one a core.")]
AsJson = Annotated[bool, typer.Option("--json", help="Report as one JSON object.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"q3bsp {version('q3bsp')}")
        raise typer.Exit


@app.callback()
def program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Compile Quake-style levels, ask what sees what, and fly through them."""


@app.command("compile")
def compile_(
    source: Annotated[Path, typer.Argument(metavar="MAP", readable=False, help="A .json or a Quake 3 .map.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="OUT.bsp", help="Where to write. By default, beside MAP."),
    ] = None,
    assets: Assets = None,
    vis: VisChoice = Vis.FULL,
    budget: Budget = None,
    threads: Threads = None,
    open_world: Annotated[
        bool, typer.Option("--open-world", help="Close the map at its six bounding planes: it cannot leak.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Compile a map into a .bsp."""
    from q3bsp.cli.reports import level_report
    from q3bsp.world import compile_map

    with reporting(as_json):
        if not is_map(source):
            raise InputError(f"{source}: expected a map, with a name that ends in .json or .map")
        output = output or source.with_suffix(".bsp")
        check_level_output(output, source)
        trail_file = output.with_suffix(".lin")
        try:
            with shown_progress() as progress:
                world = compile_map(
                    source,
                    assets=assets or (),
                    vis=vis.value,
                    budget=_left_of(budget),
                    threads=threads,
                    open_world=open_world,
                    progress=progress,
                )
        except LeakError as leak:
            _report_leak(leak, trail_file, as_json)
        world.save(output)
        trail_file.unlink(missing_ok=True)
        text, fields = level_report(world, f"Wrote {output}")
        show(text, {"output": str(output), **fields}, as_json)


@app.command("vis")
def vis_(
    file: Annotated[
        Path, typer.Argument(metavar="FILE.bsp", readable=False, help="From any Quake 3 compiler.")
    ],
    prt: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.prt", readable=False, help="Take the portals from here, not from the tree."
        ),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="OUT.bsp", help="Where to write. By default, FILE."),
    ] = None,
    vis: VisChoice = Vis.FULL,
    budget: Budget = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Work out a level's PVS again, and change nothing else in it."""
    from q3bsp.cli.reports import level_report
    from q3bsp.formats.ibsp import MAX_BYTES, read_ibsp, replace_pvs
    from q3bsp.world import World, redo_vis

    with reporting(as_json):
        if is_map(file):
            raise InputError(f"{file}: that is a source map; expected a .bsp, or use `q3bsp compile`")
        data = read_file(file, MAX_BYTES)
        output = output or file
        check_level_output(output, prt)
        world = World(read_ibsp(data, str(file)))
        with shown_progress() as progress:
            world = redo_vis(
                world, prt=prt, vis=vis.value, budget=_left_of(budget), threads=threads, progress=progress
            )
        if output.exists() and output.samefile(file) and read_file(file, MAX_BYTES) != data:
            raise InputError(f"{file}: changed while vis was running, so it is left as it now is")
        write_file(output, replace_pvs(data, world.level.pvs))
        text, fields = level_report(world, f"Wrote {output}")
        show(text, {"output": str(output), **fields}, as_json)


# An unknown option is passed on as an argument, so that -64,0,32 is a point.
@app.command(context_settings={"ignore_unknown_options": True})
def pvs(
    file: File,
    a: Annotated[str, typer.Argument(metavar="A", help="A leaf number, or a point X,Y,Z.")],
    b: Annotated[str | None, typer.Argument(metavar="B", help="Another.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the leaves that A may see, or tell whether it may see B."""
    places = parse_place(a, "A"), None if b is None else parse_place(b, "B")
    from q3bsp.cli.reports import sight_report

    with reporting(as_json):
        show(*sight_report(_open(file), *places), as_json)


@app.command()
def info(file: File, as_json: AsJson = False) -> None:
    """Count a level's leaves and surfaces, and measure its PVS."""
    from q3bsp.cli.reports import level_report

    with reporting(as_json):
        text, fields = level_report(_open(file), str(file))
        show(text, {"file": str(file), **fields}, as_json)


@app.command()
def view(file: File, assets: Assets = None) -> None:
    """Fly through a level in a window."""
    with reporting():
        world = _open(file, assets)
        from q3bsp.viewer.window import run_viewer

        run_viewer(world, file.name)


@app.command()
def render(
    file: File,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="OUT.png", help="Where to write.")],
    at: Annotated[str | None, typer.Option(metavar="X,Y,Z", help="The eye. By default, the start.")] = None,
    angles: Annotated[
        str | None, typer.Option(metavar="PITCH,YAW", help="In degrees. 0,0 is along +X; pitch looks down.")
    ] = None,
    size: Annotated[str, typer.Option(metavar="WxH", help="In pixels.")] = "1280x720",
    no_pvs: Annotated[bool, typer.Option("--no-pvs", help="Cull by the frustum alone.")] = False,
    assets: Assets = None,
    as_json: AsJson = False,
) -> None:
    """Draw one frame to a PNG. Needs no display."""
    position = None if at is None else parse_numbers(at, "X,Y,Z", "--at")
    direction = None if angles is None else parse_numbers(angles, "PITCH,YAW", "--angles")
    pixels = parse_size(size)
    with reporting(as_json):
        check_output(output, file)
        if output.suffix.lower() != ".png":
            raise InputError(f"{output}: the picture is a PNG, so its name must end in .png")
        world = _open(file, assets)
        from q3bsp.viewer.camera import Camera, start_camera
        from q3bsp.viewer.offscreen import render_image

        camera = Camera((position[0], position[1], position[2])) if position else start_camera(world.level)
        if direction:
            camera = Camera(camera.position, *direction)
        image, stats = render_image(world, camera, pixels, use_pvs=not no_pvs)
        image.save(png := BytesIO(), "PNG")
        write_file(output, png.getvalue())
        text = (
            f"Wrote {output}: from leaf {stats.leaf}, {stats.leaves_drawn:,} of {stats.leaves_total:,} leaves"
            f" and {stats.triangles_drawn:,} of {stats.triangles_total:,} triangles drawn"
        )
        show(text, {"output": str(output), **asdict(stats)}, as_json)


def _left_of(budget: float | None) -> float | None:
    """The budget covers the whole process. So far that has done nothing but use the processor."""
    return None if budget is None else max(budget - time.process_time(), 0)


def _open(file: Path, assets: list[Path] | None = None) -> "World":
    from q3bsp.world import compile_map, load

    if not is_map(file):
        return load(file)
    with shown_progress() as progress:
        return compile_map(file, assets=assets or (), progress=progress)


def _report_leak(leak: LeakError, trail_file: Path, as_json: bool) -> NoReturn:
    trail = [[float(number) for number in point] for point in leak.trail]
    try:
        write_file(trail_file, write_lin(trail))
    except OSError as error:  # The leak is still the news.
        fail(f"{leak}\n{describe(error)}", LEAKED, as_json, trail=trail)
    message = f"{leak}\nThe trail is in {trail_file}: load it in the map editor as a point file."
    fail(message, LEAKED, as_json, trail=trail, trail_file=str(trail_file))
