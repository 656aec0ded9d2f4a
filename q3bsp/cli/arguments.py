"""Points, angles and sizes as they are typed, and the check of an output's name."""

import math
import os
import re
from pathlib import Path

import click

from q3bsp.errors import InputError
from q3bsp.files import check_level_name

Place = int | tuple[float, ...]
"""A leaf number or a point."""

_MAX_SIDE = 8192


def parse_numbers(text: str, form: str, name: str) -> tuple[float, ...]:
    """As many finite numbers as `form`, such as "X,Y,Z", has parts. Editors copy them with blanks."""
    try:
        numbers = tuple(map(float, text.split(",") if "," in text else text.split()))
    except ValueError:
        numbers = ()
    if len(numbers) != len(form.split(",")) or not all(map(math.isfinite, numbers)):
        raise click.BadParameter(f"expected {form}; got {text!r}", param_hint=name)
    return numbers


def parse_place(text: str, name: str) -> Place:
    if re.fullmatch(r"[-+]?[0-9]{1,18}", text):
        return int(text)
    return parse_numbers(text, "a leaf number or a point X,Y,Z", name)


def parse_size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,9})[xX]([0-9]{1,9})", text)
    if not match or not all(1 <= int(side) <= _MAX_SIDE for side in match.groups()):
        raise click.BadParameter(f"expected WxH, each 1 to {_MAX_SIDE}; got {text!r}", param_hint="--size")
    return int(match[1]), int(match[2])


def check_level_output(output: Path, source: Path | None) -> None:
    check_output(output, source)
    check_level_name(output)


def check_output(output: Path, source: Path | None) -> None:
    """Refuse, before the work and not after it, an output that cannot be written or would cost the input."""
    if output.is_dir():
        raise InputError(f"{output}: that is a folder; name a file to write")
    if not output.parent.is_dir():
        raise InputError(f"{output}: cannot write it: there is no folder {output.parent}")
    if not os.access(output if output.exists() else output.parent, os.W_OK):
        raise InputError(f"{output}: cannot write it: Permission denied")
    if source and output.exists() and source.exists() and output.samefile(source):
        raise InputError(f"{output}: that is the input file, and writing there would destroy it")
