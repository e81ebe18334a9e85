"""What a job will take, guessed from the meshes' areas alone, since a panel cannot wait for the backend."""

from dataclasses import dataclass
from functools import lru_cache

import bmesh
import bpy
import numpy as np
from bpy.types import Object
from numpy.typing import NDArray

from gesso.features.texture.requesting import size_for_density
from gesso.jobs.terminal import duration
from gesso.scene import targets
from gesso.scene.geometry import evaluation
from gesso.scene.geometry.uv_check import uv_areas_of
from gesso_backend.core.data import SMALLEST_PACKING
from gesso_backend.core.device import Device, last_device
from gesso_backend.core.registry.model import Fit, Model
from gesso_backend.features.texture import detail_levels, speeds, texture_generators
from gesso_backend.features.texture.spec import TextureOptions

_MOST_FACES, _MOST_OBJECTS = 200_000, 200  # that are read while a panel draws
_USUAL_FILL = 0.5  # of the UV square, on a map that is still to be made
# Fitted to the plans for the benchmark's meshes and rooms.
_FEWEST_VIEWS, _VIEWS_FOR_FOLDS, _UNFOLDED, _VIEWS_A_SQUARE_METRE = 8, 50, 1.1, 0.13
_CURVED = 2.5  # a curved surface takes so many more close views than a plane


@dataclass(frozen=True)
class _Measures:
    area: float
    uv_area: float
    width: float  # of a view of the whole
    folds: float  # its area over that of its convex hull
    inwardness: float  # the share of the area that faces the middle of its box
    flatness: float  # the share that faces along an axis
    room_area: float  # in square metres, facing inwards


def expected(objects: list[Object], options: TextureOptions) -> str:
    """A sentence. Raises the job's error if it would take too many views."""
    if texture_generators.is_one(model := _model(options)):
        return f"{model.label} paints every face at once, hidden ones too."
    meshes = targets.meshes_among(objects)
    if any(obj.data.is_editmode for obj in meshes):  # whose arrays cannot be read while a panel draws
        return ""
    if len(meshes) > _MOST_OBJECTS or sum(len(obj.data.polygons) for obj in meshes) > _MOST_FACES:
        return "Show Cameras counts the views of so large a selection."
    keys = tuple((obj.session_uid, len(obj.data.polygons), obj.dimensions[:]) for obj in meshes)
    if not (measures := _measure(keys, bpy.context.scene.unit_settings.scale_length)):
        return ""
    views, work = guess(measures, options)
    return sentence(options, views, work)


def guess(measures: _Measures, options: TextureOptions) -> tuple[int, float]:
    """The views, and the work in steps of one view."""
    model = _model(options)
    settings = model.denoiser.settings
    steps, inside = options.steps or settings.steps, round(_VIEWS_A_SQUARE_METRE * measures.room_area)
    outside = 0 if measures.inwardness > 0.8 and inside else options.views or _FEWEST_VIEWS
    fixed, fixed_work = 0, 0.0
    if model.base and not inside:
        own, outside, steps = model.settings, 0, min(steps, settings.steps)
        fixed = len(own.directions)
        fixed_work = fixed * (options.steps or own.steps) * own.tflop / settings.tflop
    whole = len(options.cameras) or outside + inside
    is_refined = options.refine and not (options.cameras or inside)
    further = round(_VIEWS_FOR_FOLDS * max(measures.folds - _UNFOLDED, 0) ** 2) if is_refined else 0
    areas, size = np.array([measures.area]), options.size
    if options.density:
        size = size_for_density(options.density, measures.uv_area, measures.area)[0]
    textures = detail_levels.TextureAreas([size], areas, np.array([measures.uv_area]))
    spread, most = _CURVED + (1.1 - _CURVED) * measures.flatness, detail_levels.most_views(options, [size])
    choices = detail_levels.choices(options, textures, settings.view_size, measures.width)
    counts = (round(spread * sum(level.fewest_views for level in levels)) for levels in choices)
    close = next((count for count in counts if count <= most or options.detail), 0)
    close += 0 if options.seamless == "none" else 4 * len(options.seamless)
    refining = further / (8 if settings.view_size >= SMALLEST_PACKING else 2)  # half the steps, and four to a picture
    work = steps * (options.strength or 1) * (whole + refining) + steps * settings.detail_strength * close
    share = model.settings.fast_share if options.quality == "fast" else 1
    return fixed + whole + further + close, share * (fixed_work + work)


def sentence(options: TextureOptions, views: int, work: float, exact: bool = False) -> str:
    count = f"{views} view{'' if views == 1 else 's'}"
    time = duration(work * speeds.seconds_a_step(_model(options), options, _device()))
    return f"It would take {count}, and about {time}." if exact else f"About {count}, {time}"


def _device() -> Device:
    return last_device() or Device("cpu", "", 16, 4)


def _model(options: TextureOptions) -> Model:
    allowed = options.candidates()
    return next((model for model in allowed if model.fit(_device()) != Fit.NO), allowed[-1])


@lru_cache(maxsize=4)
def _measure(keys: tuple[tuple[int, int, tuple[float, ...]], ...], unit: float) -> _Measures | None:
    objects = targets.by_uid()
    surfaces = [evaluation.read_base(objects[uid]) for uid, faces, _ in keys if faces]
    if not surfaces or not (areas := np.concatenate([each.areas for each in surfaces])).sum():
        return None
    centres = np.concatenate([each.positions[each.vertices].mean(1) for each in surfaces])
    normals = np.concatenate([each.normals[each.corners[:, 0]] for each in surfaces])
    positions = np.concatenate([each.positions for each in surfaces])
    low, high = positions.min(0), positions.max(0)
    faces_in = np.einsum("ij,ij->i", normals, (low + high) / 2 - centres) > 0.02 * (high - low).max()
    has_ceiling = areas[faces_in & (normals[:, 2] < -0.9)].sum() > 0.4 * (high - low)[:2].prod()
    is_room = has_ceiling and (high - low)[2] * unit > 2.1
    maps = [each.uvs(None, np.ones(len(each.slots), bool)) for each in surfaces]
    uv_area = sum(_USUAL_FILL if uvs is None else min(float(uv_areas_of(uvs).sum()), 1) for uvs in maps)
    return _Measures(
        float(areas.sum()),
        uv_area or _USUAL_FILL,
        min(1.1 * float((high - low).max()), 5 / unit if is_room else np.inf),
        float(areas.sum()) / max(_hull_area(positions), float(areas.sum()) / 2),
        float(np.average(faces_in, weights=areas)),
        float(np.average(np.abs(normals).max(1) > 0.99, weights=areas)),
        float(areas[faces_in].sum()) * unit**2 if is_room else 0,
    )


def _hull_area(positions: NDArray[np.float64]) -> float:
    """Of the points that lie furthest out in some direction, which is near enough and far quicker."""
    directions, positions = np.random.default_rng(0).normal(size=(3, 200)), positions[:: len(positions) // 20_000 + 1]
    hull = bmesh.new()
    for position in positions[np.unique((positions @ directions).argmax(0))] - positions[0]:
        hull.verts.new(position)
    bmesh.ops.convex_hull(hull, input=hull.verts)
    return sum(face.calc_area() for face in hull.faces) or np.inf
