"""The arguments and options that several commands share."""

from pathlib import Path
from typing import get_args

import click

from q3bsp.compiler.options import CompileMode, VisMode

# `readable=False` leaves an unreadable file to the library: that is bad input, not wrong usage.
PATH = click.Path(path_type=Path, readable=False)

file = click.argument("file", type=PATH)
assets = click.option(
    "--assets",
    type=PATH,
    multiple=True,
    metavar="DIR",
    help="A folder of game data, such as baseq3. Repeatable.",
)
vis = click.option(
    "--vis",
    type=click.Choice(get_args(VisMode)),
    default="full",
    help="fast is cheap and looser; none marks everything as visible. By default, full.",
)
compile_vis = click.option(
    "--vis",
    type=click.Choice(get_args(CompileMode)),
    default="full",
    help="tight takes a minute or two and culls far more; fast is cheap and looser; none culls nothing."
    " By default, full.",
)
budget = click.option(
    "--budget",
    type=click.FloatRange(min=0),
    metavar="SECONDS",
    help="End on time, with a looser but still safe PVS.",
)
threads = click.option("--threads", type=click.IntRange(min=1), metavar="N", help="By default, one a core.")
as_json = click.option("--json", "as_json", is_flag=True, help="Report as one JSON object.")
