"""The light stage, as the list of its steps. docs/contributor/light.md explains the method."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from q3bsp._jit.prebuild import build_kernels
from q3bsp._jit.workers import Background, Job
from q3bsp.formats.assets.material_library import MaterialLibrary
from q3bsp.geometry.arrays import F32, U8, distinct_rows, offsets, owners
from q3bsp.geometry.bvh import corner_boxes, point_boxes
from q3bsp.light.bounce import Radiosity, find_landings
from q3bsp.light.checks import warn_of_unfollowed
from q3bsp.light.colors import Colors
from q3bsp.light.direct import COLOR, DIRECTION, Lighting, direct_light, new_lighting
from q3bsp.light.geometry import is_open, light_mesh, opaque_brushes, vertex_values
from q3bsp.light.grid import DEFAULT_CELL, Cells, Grid, grid_records, lay_grid, light_points, open_cells
from q3bsp.light.lightmaps.blur import blur
from q3bsp.light.lightmaps.cutting import Cut, Limits, cut_surfaces
from q3bsp.light.lightmaps.layout import Layout, lay_out
from q3bsp.light.lightmaps.skybox_copies import copy_light
from q3bsp.light.lightmaps.splitting import with_own_vertices
from q3bsp.light.lightmaps.storing import vertex_light, with_pages
from q3bsp.light.lightmaps.thin_walls import Walls, find_walls
from q3bsp.light.occlusion import cleanness, floodlight
from q3bsp.light.optics import read_optics, world_light
from q3bsp.light.options import LightOptions
from q3bsp.light.rays.casters import build_casters
from q3bsp.light.rays.packets import POSITION, USED, Packets, group_samples, place_samples
from q3bsp.light.rays.tracing import PATCH
from q3bsp.light.sources.collect import find_lights, has_sources
from q3bsp.light.sources.records import AREA, SUN
from q3bsp.light.sources.suns import warn_of_unseen_sky
from q3bsp.light.surfaces import Surfaces, surface_table
from q3bsp.model.entities import Entity
from q3bsp.model.games import Game
from q3bsp.model.level import Level, SurfaceKind
from q3bsp.model.source import SourceMap
from q3bsp.progress import Stages

_VERTEX_SPACING = 16.0  # How far a vertex's sample may move, and how soft its shadows are.


class _Setup(NamedTuple):
    options: LightOptions
    world: Entity
    layout: Layout
    surfaces: Surfaces
    lighting: Lighting


def light_level(
    level: Level,
    source: SourceMap | None,
    library: MaterialLibrary,
    options: LightOptions,
    stage: Stages,
    *,
    may_split: bool = True,
) -> Level | None:
    """The level with new light, or None if nothing gives any. The lights are the `source`'s, or its own."""
    entities, optics = source.entities if source else level.entities, read_optics(level, library, source)
    if source:
        warn_of_unseen_sky(level, source)
    if not entities or not (options.floodlight or has_sources(entities, optics)):
        return None
    world, is_full = entities[0], options.light == "full"
    bounces = options.bounces * is_full
    options = options.softened() if world.number("_softlight") else options
    build_kernels(options.kernel_jobs, options.threads, stage)

    def job(advance: Callable[[float], None]) -> Job:
        return Job(options.threads, report=advance)

    # Steps that one thread must do run two at a time. The background is idle while rays are traced.
    with Background(options.threads) as background:
        with stage("charts"):
            colors = Colors(level, optics, library, background, reflects=bounces > 0)
            get_cells = background.start(open_cells, level) if options.grid else None
            warn_of_unfollowed(level, source, optics)
            level, brushes = with_own_vertices(level), opaque_brushes(level)
            surfaces = surface_table(level, world, source, optics, options)
            walls, limits = find_walls(level, brushes[0]), _limits(level, library.game, options, may_split)
            cut = _cut(level, surfaces, walls, limits)
            level, surfaces, optics = cut.level, surfaces.after(cut.old), colors.optics()
            mesh = light_mesh(level, vertex_values(level), surfaces.is_lit)
            get_casters = background.start(build_casters, level, mesh, optics, surfaces.casts, brushes)
            layout = lay_out(cut, mesh, walls, surfaces.is_lit, options)
        with stage("samples") as advance:
            get_packets = background.start(_grouped, layout, surfaces)
            lights = find_lights(level, entities, mesh, optics, options)
            (casters, sky, triangles), ignored = get_casters(), 0 if options.patch_shadows else PATCH
            lighting = new_lighting(level, casters, sky, lights, ignored, is_full)
            packets, targets = get_packets()
            place_samples(casters, packets, targets, is_full, job(advance))
            setup = _Setup(options, world, layout, surfaces, lighting)
        with stage("direct") as advance:
            light, clean, headings = _direct(setup, packets, job(advance))
        radiosity = None
        if bounces:
            with stage("bounce") as advance:
                landings = find_landings(layout, triangles)
                radiosity = Radiosity(casters, packets, landings, job(advance).part(0, 0.8))
                albedo = (optics.table["albedo"] * options.bounce_scale).astype(np.float32)
                albedo = albedo.take(level.surfaces["shader"][layout.surface], 0)
                light += clean * radiosity.bounce(light, albedo, bounces, job(advance).part(0.8, 1))
        with stage("grid") as advance:
            get_grid = background.start(_grid_points, setup, get_cells()) if get_cells else None
            level = _stored(setup, packets, light, headings)
            if not get_grid:
                return replace(level, light_grid=np.zeros((0, 8), np.uint8))
            return _with_grid(setup, level, get_grid(), radiosity, job(advance))


def _limits(level: Level, game: Game, options: LightOptions, may_split: bool) -> Limits:
    """The level may be for an engine that takes more vertices in a lightmapped surface than the game's."""
    counts = level.surfaces["vertex_count"][level.surfaces["kind"] == SurfaceKind.PLANAR]
    return Limits(options.page_size, int(counts.max(initial=game.most_lit_vertices)), may_split)


def _cut(level: Level, surfaces: Surfaces, walls: Walls, limits: Limits) -> Cut:
    takes_light = surfaces.is_lit & ~surfaces.optics["q3map_novertexlight"]
    # Old light must not change where surfaces are cut.
    level.vertices["color"][takes_light.repeat(level.surfaces["vertex_count"]), :3] = 0
    is_fixed = surfaces.optics["sprite"] | np.isin(np.arange(len(takes_light)), surfaces.original)
    return cut_surfaces(level, walls, surfaces.spacing, surfaces.is_lit & ~is_fixed, limits)


def _grouped(layout: Layout, surfaces: Surfaces) -> tuple[Packets, F32]:
    """The packets of the samples, and the places that they are to move towards."""
    spacing = np.where(layout.charts.spacing > 0, layout.charts.spacing, _VERTEX_SPACING)
    kinds = np.c_[spacing, surfaces.receives, surfaces.optics["two_sided"]]
    first, kind = distinct_rows(kinds)
    lift = surfaces.optics["lift"].astype(np.float32)[layout.surface, None] * layout.normals
    packets = group_samples(layout.anchors + lift, layout.normals, kind[layout.surface], kinds[first])
    return packets, layout.centres + lift


def _direct(setup: _Setup, packets: Packets, job: Job) -> tuple[F32, F32, F32 | None]:
    """By sample: all light but the bounce, what dirt multiplies light by, and for deluxemaps its heading."""
    options, world, layout, surfaces, lighting = setup
    rows = direct_light(layout.level, lighting, packets, DIRECTION + 3 * options.deluxe, job.part(0, 0.8))
    light = packets.gathered(rows, COLOR) + surfaces.ambient[layout.surface]
    light += floodlight(lighting.casters, packets, world, options, job.part(0.8, 0.9))
    clean = cleanness(lighting.casters, packets, options, job.part(0.9, 1))
    clean = np.maximum(clean, surfaces.optics["q3map_nodirty"][layout.surface, None])
    return light * clean, clean, packets.gathered(rows, DIRECTION) if options.deluxe else None


def _stored(setup: _Setup, packets: Packets, light: F32, headings: F32 | None) -> Level:
    options, _, layout, surfaces, _ = setup
    count, optics = len(layout.texels.texel), surfaces.optics
    if options.blur:
        blur(layout, light, packets.gathered(packets.rows, POSITION))
    layers = [_to_bytes(setup, light[:count], "_minlight", brightness=options.brightness)]
    if headings is not None:  # What comes from no one direction counts as coming straight down on it.
        scattered = np.maximum(light.sum(1) - np.linalg.norm(headings, axis=1), 1e-3)
        headings = (headings + layout.normals * scattered[:, None] / 4)[:count]
        headings /= np.linalg.norm(headings, axis=1, keepdims=True)
        layers.append((127.5 * (headings + 1)).astype(np.uint8))
    level = with_pages(layout, layers, options.page_size)
    level = replace(level, external_pages=options.is_external and len(level.lightmaps) > 0)
    if (stored := level.entities[0]).number("deluxemaps") and headings is None:  # Engines go by this key.
        level = replace(level, entities=(stored.with_value("deluxeMaps", "0"), *level.entities[1:]))
    points = packets._replace(slot=packets.slot[count:]).gathered(packets.rows, POSITION)
    lit, own = vertex_light(layout, light, ~is_open(level, points.astype(np.float64)))
    surface = owners(offsets(level.surfaces["vertex_count"]))[lit]
    colors = _to_bytes(setup, own * optics["vertex_scale"][surface, None], "_minvertexlight", "_minlight")
    takes_light = ~optics["q3map_novertexlight"][surface]
    level.vertices["color"][lit[takes_light], :3] = colors[takes_light]
    copy_light(level, surfaces.original)
    return level


def _grid_points(setup: _Setup, cells: Cells) -> Grid:
    mesh, lights = setup.layout.mesh, setup.lighting.lights
    corners = mesh.corners(np.flatnonzero(~setup.surfaces.optics["sky"][mesh.surface]))
    lamps = lights["origin"][~np.isin(lights["kind"], (AREA, SUN))].astype(np.float64)
    near = np.r_[corner_boxes(corners), point_boxes(lamps)]
    return lay_grid(cells, near, coarse=not setup.lighting.soft)


def _with_grid(setup: _Setup, level: Level, grid: Grid, radiosity: Radiosity | None, job: Job) -> Level:
    options, world, _, _, lighting = setup
    packets, ambient, directed, direction = light_points(
        level, lighting._replace(ignored=PATCH), grid, job.part(0, 0.8)
    )
    ambient += world_light(world, "_ambient", "ambient")
    ambient += floodlight(lighting.casters, packets, world, options, job.part(0.8, 0.9))
    if radiosity and options.bounce_grid:
        ambient += radiosity.light_at(grid.points, job.part(0.9, 1))
    ambient, directed = (
        ambient * options.grid_ambient_scale * options.grid_scale,
        directed * options.grid_scale,
    )
    colors = _to_bytes(setup, ambient, "_mingridlight", "_minlight"), _to_bytes(setup, directed)
    is_lit = packets.gathered(packets.rows, USED, 1)[:, 0] > 0
    stored, *others = level.entities
    if tuple(grid.cell) != (stored.numbers("gridsize", 3) or DEFAULT_CELL):
        stored = stored.with_value("gridsize", "{:.0f} {:.0f} {:.0f}".format(*grid.cell))
    return replace(
        level, entities=(stored, *others), light_grid=grid_records(grid, is_lit, *colors, direction)
    )


def _to_bytes(setup: _Setup, light: F32, *least: str, brightness: float = 1.0) -> U8:
    """`least` are the keys that may set a floor. A colour that is too bright keeps its hue."""
    options, most = setup.options, min(max(setup.world.number("_maxlight"), 0) or 255, 255)
    light = np.maximum(light, np.maximum(world_light(setup.world, *least), 0))
    if options.gamma != 1:
        light = 255 * np.minimum((light / np.float64(255)).clip(max=1e3) ** (1 / options.gamma), 1e12)
    largest = np.maximum(np.maximum(light[:, 0], light[:, 1]), np.maximum(light[:, 2], 1e-9))
    wanted = 255 * (1 - np.exp(-largest / options.exposure)) if options.exposure else largest
    scale = np.minimum(wanted * (brightness / options.compensate), most) / largest
    colors: U8 = (light * scale[:, None] + 1e-3).astype(np.uint8)
    return colors
