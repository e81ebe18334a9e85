"""How long furnishing a room takes, and the manual's picture of six rooms."""

import os
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import bpy
import numpy as np
import psutil
from mathutils import Vector
from numpy.typing import NDArray
from PIL import Image

import gesso
from gesso.jobs import scheduler
from gesso.scene.io.quiet import quiet
from gesso.scene.shading import materials
from gesso_backend.core.rooms.furniture import HUNG
from tests.support import floors, scenes

_DOOR, _WINDOW = (0, 2.05), (0.95, 2.1)  # their bottoms and tops
_SLANTED = [(0, 0), (4.6, 0), (4.6, 3.2), (3.2, 4.8), (0, 4.8)]
# Each with its outline, and the holes in its walls by the edge's number.
ROOMS = (
    ("bedroom", floors.rectangle(4.2, 4.6), {0: (0.3, 1.2, *_DOOR), 3: (1.6, 3, *_WINDOW)}),
    ("living room", floors.rectangle(4.4, 5.4), {0: (0.3, 1.2, *_DOOR), 2: (1.3, 3.1, *_WINDOW)}),
    ("kitchen", floors.rectangle(4, 4.6), {0: (2.8, 3.7, *_DOOR), 2: (1.4, 2.8, *_WINDOW)}),
    ("bedroom", _SLANTED, {0: (3.4, 4.3, *_DOOR), 2: (0.5, 1.6, *_WINDOW)}),
    ("living room", np.multiply(floors.L_SHAPE, 1.25), {0: (0.4, 1.3, *_DOOR), 4: (1.2, 3.2, *_WINDOW)}),
    ("bathroom", floors.rectangle(2.6, 3.2), {0: (1.6, 2.4, *_DOOR), 2: (0.9, 1.7, 1.3, 2.1)}),
)
_SEEDS = 3
_PICTURE = (540, 480)


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch.dict(os.environ, GESSO_HOME=home, GESSO_PYTHON=sys.executable),
    ):
        try:
            times()
            picture(Path("out/rooms"))
        finally:
            scheduler.shut_down()


def times() -> None:
    """Of the whole call with a warm backend. Processor time is Blender's and the backend's together."""

    def clocks() -> tuple[float, float]:
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        return time.perf_counter(), sum(sum(process.cpu_times()[:2]) for process in processes)

    gesso.furnish()
    for number, (room_type, *_) in enumerate(ROOMS):
        rows = []
        for seed in range(_SEEDS):
            floor, start = _build(number), clocks()
            count = len(gesso.furnish(floor, room_type, seed=seed).objects)
            rows.append((*np.subtract(clocks(), start), count))
        seconds, processor, pieces = np.mean(rows, 0)
        print(
            f"{room_type}: {pieces:.0f} pieces in {seconds:.1f} s, and {processor:.1f} s of processor time", flush=True
        )


def picture(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    views = []
    for number, (room_type, outline, _) in enumerate(ROOMS):
        pieces = gesso.furnish(floor := _build(number), room_type, seed=number).objects
        walls = bpy.data.objects["Walls"]
        floor.data.materials.append(materials.flat_material("Floor", (0.5, 0.43, 0.34), 0.7))
        walls.data.materials.append(materials.flat_material("Walls", (0.78, 0.76, 0.72), 0.9))
        _cut_away(walls.data)
        for piece in pieces:  # What hung on those walls would float.
            if piece["gesso_class"] in HUNG - {"television"} and _faces_away(-piece.matrix_world.col[1]):
                bpy.data.batch_remove(piece.children)
        views.append(_render(np.array(outline), folder))
    Image.fromarray(np.vstack([np.hstack(views[:3]), np.hstack(views[3:])])).save(folder / "rooms.jpg", quality=88)
    print(f"The picture is in {folder}")


def _build(number: int) -> bpy.types.Object:
    scenes.reset()
    floors.add_walls(*ROOMS[number][1:], height=2.4)
    return floors.add_floor(ROOMS[number][1])


def _faces_away(direction: Vector) -> bool:
    return direction.x - direction.y < -0.1


def _cut_away(walls: bpy.types.Mesh) -> None:
    """Those that have their backs to the camera become a kerb, with a gap at each door."""
    for face in [face for face in walls.polygons if _faces_away(face.normal)]:
        points = [walls.vertices[index].co for index in face.vertices]
        height = 0 if all(point.z for point in points) else 0.12
        for point in points:
            point.z = min(point.z, height)


def _render(outline: NDArray[np.float64], folder: Path) -> NDArray[np.uint8]:
    scene, size = bpy.context.scene, outline.max(0)
    scene.camera = scenes.add_camera((*size / 2, 1.1), (42, 0, 28), type="ORTHO", ortho_scale=0.62 * size.sum() + 2)
    scene.camera.location += scene.camera.rotation_euler.to_matrix().col[2] * 20
    bpy.ops.object.light_add(type="SUN", rotation=(0.45, 0, 1))
    bpy.context.object.data.energy, bpy.context.object.data.angle = 1.6, 0.5
    scene.world = bpy.data.worlds.new("Sky")
    scene.world.color = 0.75, 0.77, 0.8
    scene.render.engine, scene.view_settings.view_transform = "CYCLES", "Standard"
    scene.cycles.samples, scene.cycles.max_bounces = 10, 3
    scene.render.resolution_x, scene.render.resolution_y = _PICTURE
    scene.render.filepath = str((folder / "view.png").absolute())
    with quiet():
        bpy.ops.render.render(write_still=True)
    return np.array(Image.open(scene.render.filepath).convert("RGB"))
