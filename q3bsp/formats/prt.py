"""Portal files: PRT1 as q3map2 and ericw-tools write it, and PRT2."""

from typing import NamedTuple

import numpy as np

from q3bsp.errors import InputError
from q3bsp.geometry.arrays import I32, offsets
from q3bsp.geometry.polygons import Polygons
from q3bsp.geometry.tolerances import FAR

MAX_PRT_BYTES = 1 << 28
MAX_CORNERS = 1024


class PortalFile(NamedTuple):
    """The winding of a polygon is not to be trusted: q3map2 writes some backwards."""

    name: str
    clusters: int
    polygons: Polygons
    joins: I32  # (n, 2) clusters


def read_prt(data: bytes, name: str) -> PortalFile:
    text = data.decode("utf-8-sig", "replace").replace("(", " ").replace(")", " ")
    lines = [(number, words) for number, line in enumerate(text.splitlines(), 1) if (words := line.split())]
    magic = lines[0][1][0].upper() if lines else ""
    if magic not in ("PRT1", "PRT2"):
        raise InputError(f"{name}: expected a portal file, which starts with PRT1 or PRT2")
    header = 1
    while header < min(len(lines), 4) and len(lines[header][1]) == 1:
        header += 1
    counts = [_whole(name, number, words[0]) for number, words in lines[1:header]]
    if len(counts) < (3 if magic == "PRT2" else 2):
        raise InputError(
            f"{name}: line {lines[header - 1][0] + 1}: expected the counts of clusters and portals"
        )
    clusters, total = counts[1:] if magic == "PRT2" else counts[:2]
    rows = lines[header : header + total]
    if len(rows) < total:
        raise InputError(f"{name}: ends after {len(rows):,} of its {total:,} portals; is it cut short?")

    first_coordinate = 4 if magic == "PRT1" and len(counts) == 3 else 3  # q3map2 adds a word of flags.
    joins, sizes, coordinates = [], [], []
    for number, words in rows:
        size, *pair = (_whole(name, number, word) for word in words[:3])
        if not 3 <= size <= MAX_CORNERS or len(words) != first_coordinate + 3 * size:
            raise InputError(f"{name}: line {number}: expected a portal of 3 to {MAX_CORNERS:,} points")
        if max(pair) >= clusters:
            raise InputError(
                f"{name}: line {number}: there is no cluster {max(pair)}, as it has {clusters:,}"
            )
        joins.append(pair)
        sizes.append(size)
        coordinates += _coordinates(name, number, words[first_coordinate:])
    polygons = Polygons(np.reshape(coordinates, (-1, 3)), offsets(np.array(sizes, np.int64)))
    return PortalFile(name, clusters, polygons, np.array(joins, np.int32).reshape(-1, 2))


def _whole(name: str, line: int, word: str) -> int:
    if not (word.isascii() and word.isdigit() and len(word) < 10):
        raise InputError(f"{name}: line {line}: expected a whole number; got {word[:40]!r}")
    return int(word)


def _coordinates(name: str, line: int, words: list[str]) -> list[float]:
    try:
        numbers = list(map(float, words))
    except ValueError as error:
        raise InputError(f"{name}: line {line}: {str(error)[:80]}") from None
    if not all(-FAR <= number <= FAR for number in numbers):
        raise InputError(f"{name}: line {line}: expected coordinates within {FAR:,.0f} of 0")
    return numbers
