"""What a furnish job reads of the scene: the floor, what stands on and round it, and the artist's own furniture."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix
from numpy.typing import NDArray

from gesso.features.furnish import record
from gesso.features.furnish.floors import Floor, measured, triangles_of
from gesso.features.furnish.names import FLOOR, class_of
from gesso.scene import targets
from gesso_backend.core.errors import Code, GessoError, listing
from gesso_backend.core.rooms.boxes import (
    BOTTOM,
    FOOTPRINT,
    HEIGHT,
    PLACE,
    SIZE,
    WIDTH,
    Boxes,
    distances_to,
    tops_of,
    turned,
)
from gesso_backend.core.rooms.floor_plans import DOOR, WALL_HEIGHT, WINDOW
from gesso_backend.core.rooms.furniture import CLASSES, UNKNOWN
from gesso_backend.features.furnish.spec import (
    MAX_PIECES,
    MAX_TRIANGLES,
    NOTHING,
    FurnishOptions,
    RoomGeometry,
    SentBoxes,
)

Placed = tuple[Object, Matrix]
_MARGIN = 0.6  # metres round the floor, in which walls and doors are looked for
_RUG, _HEADROOM = 0.05, 1.9  # What is lower than the first is in nobody's way. What passes the second may be a wall.
_THICKEST_WALL = 0.55
_MARKED = {DOOR: (0, 0.9, 2.1), WINDOW: (0.9, 1.2, 1.2)}  # by an empty: the bottom, the width and the height


def floors_among(objects: Sequence[Object]) -> list[Object]:
    """Those that are named as floors, or else all the meshes. A furnished room stands for its floor."""
    roots = targets.listed(map(record.root_of, objects))
    meshes = [obj for obj in objects if not record.root_of(obj) and targets.meshes_among(obj)]
    named, unnamed = ([obj for obj in meshes if class_of(obj) == name] for name in (FLOOR, None))
    if len(roots) > 1 and not named:
        raise GessoError(Code.INPUT, f"There are several rooms: {listing([each.name for each in roots])}.", "Give one.")
    if floors := named or (record.floors_of(roots[0]) if roots else unnamed or meshes):
        return floors
    if roots:
        raise GessoError(Code.INPUT, f'The floor of "{roots[0].name}" has been deleted.', "Give another.")
    raise GessoError(Code.INPUT, "There is no mesh to use as the floor.", "Give a floor, or a whole room.")


def family_of(obj: Object) -> list[Object]:
    return [obj, *obj.children_recursive]


def box_of(family: Sequence[Placed], place: Matrix, turn: float | None = None) -> Boxes:
    """Round the meshes, or at the first object if there are none. Unless a turn is given, it has that object's."""
    if turn is None:
        axes = (place.inverted() @ family[0][1]).to_3x3().normalized().col
        across = axes[0] if abs(axes[0].z) < 0.7 else axes[1]
        turn = float(np.arctan2(across.y, across.x))
    points = triangles_of(family).reshape(-1, 3)
    points = measured(points if len(points) else np.array([family[0][1].translation]), place)
    points[:, :2] = turned(points[:, :2], -turn)
    low, high = points.min(0), points.max(0)
    return np.array([*turned((low + high)[:2] / 2, turn), low[2], *high - low, turn])


def _placed(objects: Iterable[Object]) -> list[Placed]:
    """In their order, with the contents of instanced collections."""
    return [each for obj in objects for each in targets.occurrences(obj)]


@dataclass(frozen=True)
class OwnAsset:
    """One of the artist's pieces of furniture."""

    top: Object
    name: str  # of its class
    box: Boxes  # along the world's axes


def assets_in(collection: str) -> set[Object]:
    """All its objects."""
    if not collection:
        return set()
    if collection not in bpy.data.collections:
        raise GessoError(Code.INPUT, f'There is no collection named "{collection}".')
    objects = set(bpy.data.collections[collection].all_objects)
    if not any(class_of(obj) in CLASSES for obj in objects if obj.parent not in objects):
        cause = f'The collection "{collection}" has no object whose name says what furniture it is.'
        raise GessoError(Code.INPUT, cause, 'Give them names such as "Bed", "Nightstand" or "Chair".')
    return objects


def read_assets(collection: str) -> tuple[list[OwnAsset], list[str]]:
    """Each object that has no parent in the collection is one, with its children. Also returns notes."""
    objects = assets_in(collection)
    parents = targets.listed(obj for obj in objects if obj.parent not in objects)
    tops = {obj: class_of(obj) or "" for obj in parents if targets.meshes_among(family_of(obj))}
    named = ((obj, name) for obj, name in tops.items() if name in CLASSES)
    assets = [OwnAsset(obj, name, box_of(_placed(family_of(obj)), Matrix(), 0)) for obj, name in named]
    for asset in assets:
        asset.box[SIZE] = asset.box[SIZE].clip(0.01)  # A picture may be a plane.
    unnamed = [obj.name for obj, name in tops.items() if name not in CLASSES]
    return assets, [
        f"These assets were not used, since their names say no class: {listing(unnamed)}."
    ] if unnamed else []


def kept_pieces(root: Object | None, options: FurnishOptions, place: Matrix) -> dict[Object, Boxes]:
    """Of the take that is shown, with whatever they stand on."""
    wanted = set(targets.listed(map(record.piece_of, targets.by_name(options.keep))))
    shown = record.shown_pieces(root) if root else []
    if strangers := sorted(obj.name for obj in wanted.difference(shown)):
        cause = f'"{strangers[0]}" cannot be kept, since it is not in the take that this room shows.'
        raise GessoError(Code.INPUT, cause, "Show its take first.")
    if options.add != NOTHING:
        wanted = set(shown)
    boxes = {obj: box_of(_placed(family_of(obj)), place) for obj in shown} if wanted else {}
    carried = np.array([boxes[obj] for obj in wanted]).reshape(-1, 7)

    def carries(box: Boxes) -> bool:
        is_over = distances_to(box[None], carried[:, PLACE])[:, 0] == 0
        return bool((is_over & (np.abs(carried[:, BOTTOM] - tops_of(box)) < 0.02)).any())

    return {obj: box for obj, box in boxes.items() if obj in wanted or carries(box)}


def read_room(
    floors: Sequence[Object], floor: Floor, kept: dict[Object, Boxes], options: FurnishOptions
) -> RoomGeometry:
    """The artist's own objects stay where they are. Each is an opening, a piece or part of the walls."""
    told = dict.fromkeys(targets.by_name(options.doors), DOOR) | dict.fromkeys(targets.by_name(options.windows), WINDOW)
    told |= {obj: _furniture_class(obj) for obj in targets.by_name(options.keep) if not record.root_of(obj)}
    walls, pieces = _placed(floors), [(_furniture_class(obj), box) for obj, box in kept.items()]
    openings = []
    for top, members in _groups(floors, told, options.assets).items():
        if top not in told and not _is_near(_placed(members), floor):
            continue
        box, name = box_of(_placed([top, *members]), floor.place), told.get(top) or class_of(top)
        is_small = box[FOOTPRINT].prod() < floor.size.prod() / 3
        if name in _MARKED and (is_small or top in told):
            if not box[SIZE].any():
                box[[BOTTOM, WIDTH, HEIGHT]] = _MARKED[name]
            box[FOOTPRINT] = box[FOOTPRINT].max()  # It is as wide along whichever wall, even if it stands open.
            openings.append((name, box))
        elif top in told or (is_small and (name in CLASSES or _is_no_wall(box))):
            pieces.append((_furniture_class(top), box))
        else:
            walls += _placed(members)
    if len(pieces) > MAX_PIECES:
        raise GessoError(
            Code.INPUT, f"The room has {len(pieces):,} objects in it, and the limit is {MAX_PIECES}.", "Hide some."
        )
    sent = (SentBoxes.of([name for name, _ in each], [box for _, box in each]) for each in (openings, pieces))
    return RoomGeometry(floor.triangles.astype(np.float32), _wall_triangles(walls, floor), *sent)


def _is_no_wall(box: Boxes) -> bool:
    """A long, thin box is taken for part of a wall however low it is, as the one under a window would be."""
    short, long = sorted(box[FOOTPRINT])
    is_thin = short < _THICKEST_WALL and long > max(2 * short, _THICKEST_WALL)
    return bool(
        tops_of(box) > _RUG and not is_thin and (tops_of(box) < _HEADROOM or (short > _THICKEST_WALL and long < 3))
    )


def _furniture_class(obj: Object) -> str:
    return name if (name := class_of(obj)) in CLASSES else UNKNOWN


def _groups(floors: Sequence[Object], told: dict[Object, str], assets: str) -> dict[Object, list[Object]]:
    """The visible objects, each under its highest ancestor that is known to be one thing, or else under itself."""
    skipped = {*floors, *assets_in(assets)}
    groups = defaultdict(list, {obj: [obj] for obj in told})
    for obj in targets.listed(bpy.context.view_layer.objects):
        is_solid = obj.type == "MESH" and obj.display_type not in ("WIRE", "BOUNDS")  # unlike a Boolean's cutter
        is_relevant = (
            is_solid or obj.instance_collection or (obj.type in ("EMPTY", "MESH") and class_of(obj) in _MARKED)
        )
        if is_relevant and obj.visible_get() and obj not in skipped and obj not in told and not record.root_of(obj):
            top = ancestor = obj
            while ancestor := ancestor.parent:
                if ancestor in told or (top not in told and class_of(ancestor) not in (None, FLOOR)):
                    top = ancestor
            groups[top].append(obj)
    return groups


def _reaches_the_room(points: NDArray[np.float64], floor: Floor) -> NDArray[np.bool_]:
    """For sets of points (..., points, 3), whether their box does."""
    reach = floor.size / 2 + _MARGIN
    return ((points.max(-2) >= (*-reach, 0)) & (points.min(-2) <= (*reach, WALL_HEIGHT))).all(-1)


def _is_near(placed: Sequence[Placed], floor: Floor) -> bool:
    """By the bounding boxes, so that the rest of a large level is never read."""
    corners = [np.array(obj.bound_box) @ np.array(matrix)[:3, :3].T + matrix.translation for obj, matrix in placed]
    return bool(_reaches_the_room(measured(np.concatenate(corners), floor.place), floor))


def _wall_triangles(placed: Sequence[Placed], floor: Floor) -> NDArray[np.float32]:
    corners = measured(triangles_of(placed), floor.place)
    corners = corners[_reaches_the_room(corners, floor) & (corners[..., 2].max(1) > _RUG)]
    if len(corners) > MAX_TRIANGLES:
        cause = f"The walls round the floor have {len(corners):,} triangles, and the limit is {MAX_TRIANGLES:,}."
        raise GessoError(Code.INPUT, cause, "Hide the most detailed objects while you furnish.")
    return corners.astype(np.float32)
