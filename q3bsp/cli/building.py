"""The commands that write a level."""

import time
from pathlib import Path

import click

from q3bsp.cli import options
from q3bsp.cli.arguments import check_level_output
from q3bsp.cli.progress import shown_progress
from q3bsp.cli.terminal import reporting, show
from q3bsp.compiler.options import CompileMode, VisMode
from q3bsp.errors import InputError
from q3bsp.files import is_map


@click.command("compile")
@click.argument("source", metavar="MAP", type=options.PATH)
@click.option("-o", "--output", type=options.PATH, metavar="OUT.bsp", help="By default, beside MAP.")
@options.assets
@options.compile_vis
@options.budget
@options.threads
@click.option("--open-world", is_flag=True, help="Close the map at its six bounding planes: it cannot leak.")
@click.option("--save-prt", is_flag=True, help="Also write the portals, which map editors can show.")
@click.option("--save-srf", is_flag=True, help="Also write the file that `q3map2 -light` needs.")
@options.as_json
def compile_(
    source: Path,
    output: Path | None,
    assets: tuple[Path, ...],
    vis: CompileMode,
    budget: float | None,
    threads: int | None,
    open_world: bool,
    save_prt: bool,
    save_srf: bool,
    as_json: bool,
) -> None:
    """Compile a .json or a Quake 3 .map into a .bsp."""
    from q3bsp.cli.level_files import save_compile, trail_on_leak
    from q3bsp.world import compile_map

    with reporting(as_json):
        if not is_map(source):
            raise InputError(f"{source}: expected a map, with a name that ends in .json, .map or .reg")
        output = output or source.with_suffix(".bsp")
        check_level_output(output, source)
        with trail_on_leak(output, as_json), shown_progress() as progress:
            world = compile_map(
                source,
                assets=assets,
                vis=vis,
                budget=_left_of(budget),
                threads=threads,
                open_world=open_world,
                progress=progress,
            )
        prt, srf = world.portal_file() if save_prt else None, world.surface_file() if save_srf else None
        show(*save_compile(world, output, prt, srf), as_json)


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
    from q3bsp.cli.level_files import rewrite_pvs
    from q3bsp.formats.packed_levels import archive_of
    from q3bsp.world import World, redo_vis

    def with_new_pvs(world: World) -> World:
        with shown_progress() as progress:
            return redo_vis(
                world, prt=prt, vis=vis, budget=_left_of(budget), threads=threads, progress=progress
            )

    with reporting(as_json):
        if is_map(file):
            raise InputError(f"{file}: that is a source map; expected a .bsp, or use `q3bsp compile`")
        if archive_of(file) and not output:
            raise InputError(f"{file}: an archive is never changed, so name a .bsp to write with -o")
        check_level_output(output or file, prt)
        show(*rewrite_pvs(file, output or file, with_new_pvs), as_json)


def _left_of(budget: float | None) -> float | None:
    """The budget covers the whole process. So far that has done nothing but use the processor."""
    return None if budget is None else max(budget - time.process_time(), 0)
