"""The commands that write a level."""

import time
from pathlib import Path
from typing import NoReturn

import click

from q3bsp.cli import options
from q3bsp.cli.arguments import check_level_output
from q3bsp.cli.progress import shown_progress
from q3bsp.cli.terminal import LEAKED, describe, fail, reporting, show
from q3bsp.compiler.options import VisMode
from q3bsp.errors import InputError, LeakError
from q3bsp.files import is_map, read_file, write_file
from q3bsp.formats.lin import write_lin


@click.command("compile")
@click.argument("source", metavar="MAP", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, metavar="OUT.bsp", help="By default, beside MAP.")
@options.assets
@options.vis
@options.budget
@options.threads
@click.option("--open-world", is_flag=True, help="Close the map at its six bounding planes: it cannot leak.")
@options.as_json
def compile_(
    source: Path,
    output: Path | None,
    assets: tuple[Path, ...],
    vis: VisMode,
    budget: float | None,
    threads: int | None,
    open_world: bool,
    as_json: bool,
) -> None:
    """Compile a .json or a Quake 3 .map into a .bsp."""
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
                    assets=assets,
                    vis=vis,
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


@click.command()
@click.argument("file", metavar="FILE.bsp", type=options.PATH)
@click.option(
    "--prt", type=options.PATH, metavar="FILE.prt", help="Take the portals from here, not the tree."
)
@click.option("-o", "--output", type=options.PATH, metavar="OUT.bsp", help="By default, FILE.bsp itself.")
@options.vis
@options.budget
@options.threads
@options.as_json
def vis(
    file: Path,
    prt: Path | None,
    output: Path | None,
    vis: VisMode,
    budget: float | None,
    threads: int | None,
    as_json: bool,
) -> None:
    """Redo the PVS of any compiler's level, and nothing else."""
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
                world, prt=prt, vis=vis, budget=_left_of(budget), threads=threads, progress=progress
            )
        if output.exists() and output.samefile(file) and read_file(file, MAX_BYTES) != data:
            raise InputError(f"{file}: changed while vis was running, so it is left as it now is")
        write_file(output, replace_pvs(data, world.level.pvs))
        text, fields = level_report(world, f"Wrote {output}")
        show(text, {"output": str(output), **fields}, as_json)


def _left_of(budget: float | None) -> float | None:
    """The budget covers the whole process. So far that has done nothing but use the processor."""
    return None if budget is None else max(budget - time.process_time(), 0)


def _report_leak(leak: LeakError, trail_file: Path, as_json: bool) -> NoReturn:
    trail = [[float(number) for number in point] for point in leak.trail]
    try:
        write_file(trail_file, write_lin(trail))
    except OSError as error:  # The leak is still the news.
        fail(f"{leak}\n{describe(error)}", LEAKED, as_json, trail=trail)
    message = f"{leak}\nThe trail is in {trail_file}: load it in the map editor as a point file."
    fail(message, LEAKED, as_json, trail=trail, trail_file=str(trail_file))
