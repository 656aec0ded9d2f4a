"""Shader scripts: `name { directives and { stages } }`. What the directives mean is left to the caller."""

import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from q3bsp.errors import InputError
from q3bsp.formats.assets import Assets, name_key, without_suffix

MAX_SCRIPT_BYTES = 16 << 20

_log = logging.getLogger(__name__)
_COMMENT = re.compile(r"/(?:/.*|\*(?s:.*?)(?:\*/|\Z))")
_NO_BRACES = r"[^{}]*+(?:(?<=/)\{[^{}]*+)*+"  # A brace after a slash is part of a name: textures/{fence.
_STAGE = re.compile(rf"(?<!/)\{{({_NO_BRACES})\}}")
# The body is optional so that the name of a shader with a missing brace is known, and the next one is found.
_DEFINITION = re.compile(
    rf"(?<![^\s{{}}])(?<!/\{{)((?:[^\s{{}}]++(?:(?<=/)\{{)?+)++)\s*+\{{"
    rf"(?:({_NO_BRACES}(?:\{{{_NO_BRACES}\}}{_NO_BRACES})*+)(\}}))?"
)
_WORD = re.compile(r'"([^"]*)"|(\S+)')


class Directive(NamedTuple):
    """One line of a script."""

    keyword: str  # In lower case.
    arguments: tuple[str, ...]  # As written, without quotes, and without the brackets of vectors.


@dataclass(frozen=True)
class Block:
    """A stage, or the part of a shader that is outside its stages."""

    directives: tuple[Directive, ...]

    def get(self, keyword: str) -> tuple[str, ...] | None:
        """The arguments of the last directive with this lower-case keyword."""
        return next((line.arguments for line in reversed(self.directives) if line.keyword == keyword), None)

    def __contains__(self, keyword: str) -> bool:
        return self.get(keyword) is not None


@dataclass(frozen=True)
class Shader(Block):
    stages: tuple[Block, ...] = ()


def shader_key(name: str) -> str:
    """Shader names ignore letter case and any suffix."""
    return without_suffix(name_key(name))


def split_script(text: str) -> Iterator[tuple[str, str | None]]:
    """Each shader's key and unparsed body. The body is None if its braces do not pair up."""
    for name, body, closed in _DEFINITION.findall(_COMMENT.sub(" ", text)):
        yield shader_key(name.strip('"')), body if closed else None


def parse_shader(body: str) -> Shader:
    parts = _STAGE.split(body)
    stages = tuple(Block(_directives(stage)) for stage in parts[1::2])
    return Shader(_directives("\n".join(parts[::2])), stages)


def _directives(text: str) -> tuple[Directive, ...]:
    lines = (
        [quoted or bare.strip("()") for quoted, bare in _WORD.findall(line)] for line in text.split("\n")
    )
    words = (list(filter(None, line)) for line in lines)
    return tuple(Directive(line[0].lower(), tuple(line[1:])) for line in words if line)


class ShaderScripts:
    """All of scripts/*.shader. The first definition of a name wins, and is parsed only when asked for."""

    def __init__(self, assets: Assets) -> None:
        self._assets = assets
        self._malformed: dict[str, str] = {}  # The script that holds each.

    def find(self, name: str) -> Shader | None:
        key = shader_key(name)
        if key in self._bodies:
            return parse_shader(self._bodies[key])
        if script := self._malformed.pop(key, None):
            _log.warning("%s: the braces of %s do not pair up, so the shader is ignored", script, name)
        return None

    @cached_property
    def _bodies(self) -> dict[str, str]:
        bodies: dict[str, str] = {}
        for script in self._assets.names("scripts", ".shader"):
            try:
                text = self._assets.read(script, MAX_SCRIPT_BYTES).decode("utf-8-sig", "surrogateescape")
            except InputError as error:
                _log.warning("%s; its shaders are ignored", error)
                continue
            for key, body in split_script(text.replace("\r", "\n")):
                if body is None:
                    self._malformed.setdefault(key, script)
                else:
                    bodies.setdefault(key, body)
        return bodies
