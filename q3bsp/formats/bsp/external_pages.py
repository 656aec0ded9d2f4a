"""External lightmaps: the pages of `NAME.bsp` as `NAME/lm_0000.tga` and so on, in place of its own lump."""

import io
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import count, takewhile
from pathlib import Path

import numpy as np

from q3bsp.errors import InputError
from q3bsp.files import write_files
from q3bsp.formats.bsp.archives import archive_of, level_bytes, packed_name
from q3bsp.formats.bsp.ibsp46 import read_ibsp
from q3bsp.geometry.arrays import U8
from q3bsp.log import warn
from q3bsp.model.level import Level

MAX_PAGES = 10_000  # Their numbers have four digits.
_MAX_TEXELS = 1 << 28
_PAGE_NAME = re.compile(r"lm_[0-9]{4}\.tga")


def with_external_pages(level: Level, file: Path) -> Level:
    """The level of `file`, with the pages that lie beside it. Without them, it is still a level."""
    if not _lacks_pages(level):
        return level
    try:
        pages = _read_pages(file)
    except InputError as error:
        warn(str(file), f"its external lightmaps are left out: {error}")
        return level
    is_whole = len(pages) > level.surfaces["lightmap"].max()
    return replace(level, lightmaps=np.array(pages), external_pages=True) if is_whole else level


def check_pages_output(file: Path) -> None:
    folder = file.with_suffix("")
    if file.suffix.lower() != ".bsp":
        raise InputError(
            f"{file}: external lightmaps are named after the level, so its name must end in .bsp"
        )
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: that is no folder, and the external lightmaps belong in it")


def write_level(file: Path, data: bytes, level: Level, others: Mapping[Path, bytes | None]) -> None:
    """Write the level's `data`, its external pages and these other files: all of them, or none."""
    folder, files = file.with_suffix(""), {file: data, **others}
    if stale := _stale_pages(file, level):
        files |= dict.fromkeys(stale)
    if level.external_pages:
        check_pages_output(file)
        files |= {folder / _page_name(number): _tga(page) for number, page in enumerate(level.lightmaps)}
    if is_new := level.external_pages and not folder.exists():
        folder.mkdir()
    try:
        write_files(files)
    finally:
        if is_new or stale:
            with suppress(OSError):
                folder.rmdir()  # Only if it is empty.


def _lacks_pages(level: Level) -> bool:
    return not len(level.lightmaps) and bool((level.surfaces["lightmap"] >= 0).any())


def _page_name(number: int) -> str:
    return f"lm_{number:04}.tga"


def _stale_pages(file: Path, level: Level) -> list[Path]:
    """Those that the old level used, or that an engine would take for more pages of the new one."""
    folder = file.with_suffix("")
    if file.suffix.lower() != ".bsp" or not folder.is_dir() or _lacks_pages(level):
        return []
    pages = sorted(each for each in folder.iterdir() if _PAGE_NAME.fullmatch(each.name))
    with suppress(InputError):
        if pages and (level.external_pages or _lacks_pages(read_ibsp(level_bytes(file), str(file)))):
            return pages
    return []


def _read_pages(file: Path) -> list[U8]:
    from q3bsp.formats.assets.images import as_rgb, open_image
    from q3bsp.formats.assets.pk3 import Assets

    if archive := archive_of(file):
        assets, prefix = Assets(archives=[archive]), f"maps/{packed_name(file)}/"
    else:
        assets, prefix = Assets([each for each in [file.parent / file.stem] if each.is_dir()]), ""
    pages: list[U8] = []
    with assets:
        names = list(takewhile(assets.__contains__, (prefix + _page_name(number) for number in count())))
        for name in names:
            with open_image(assets, name) as image:
                if {*image.size} != {len(pages[0]) if pages else image.width}:
                    raise ValueError("the pages are not all squares of one size")
                if len(names) * image.width**2 > _MAX_TEXELS:
                    raise ValueError(f"the pages are over the limit of {_MAX_TEXELS:,} texels in all")
                pages.append(np.asarray(as_rgb(image)))
    return pages


def _tga(page: U8) -> bytes:
    from PIL import Image, TgaImagePlugin  # noqa: F401

    Image.fromarray(page).save(stream := io.BytesIO(), "TGA")
    return stream.getvalue()
