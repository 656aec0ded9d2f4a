"""The list of commands. Each imports what it needs when it runs, so that it waits for no other's."""

import sys

import click

from q3bsp.cli.asking import info, pvs
from q3bsp.cli.building import compile_, vis
from q3bsp.cli.explaining import check, plot, why
from q3bsp.cli.exporting import export
from q3bsp.cli.main import INTERRUPTED
from q3bsp.cli.showing import render, view


class _Program(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt:  # Click would make it status 1, which means bad input.
            sys.exit(INTERRUPTED)


@click.group(
    cls=_Program,
    commands=[compile_, vis, pvs, why, info, check, plot, export, view, render],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="q3bsp", message="q3bsp %(version)s")
def app() -> None:
    """Compile Quake-style levels, ask what sees what, and fly through them."""
