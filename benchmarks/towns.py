"""How a town's time and memory grow, how long it takes to write, how it follows drawn roads, and its pictures."""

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
from PIL import Image
from scipy import ndimage

import gesso
from gesso.features.town import record
from gesso.features.town.objects import TownBuilder
from gesso.jobs import scheduler
from gesso.scene.io.quiet import quiet
from gesso_backend.core import framing
from gesso_backend.core.towns.areas import TownPlan
from gesso_backend.core.towns.ground_plans import BUILDING, ROAD, STYLES
from gesso_backend.features.town.outlines import values_at
from tests.support import files, scenes, towns

_SIDES = (512, 1620)  # metres. The second has ten times the area
_WRITTEN_SIDES = (512, 1024)
_PICTURE = (480, 320)


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch.dict(os.environ, GESSO_HOME=home, GESSO_PYTHON=sys.executable),
    ):
        try:
            growth()
            writing(Path(home))
            drawn_roads()
            pictures(Path("out/towns"))
        finally:
            scheduler.shut_down()


def growth() -> None:
    gesso.town(16)  # which starts the backend
    backend = max(psutil.Process().children(recursive=True), key=lambda each: each.memory_info().rss)
    print(f"The backend holds {backend.memory_info().rss / 1e6:.0f} MB with the model loaded")
    for side in _SIDES:
        scenes.reset()
        began, used, own, peak = time.perf_counter(), sum(backend.cpu_times()[:2]), time.process_time(), 0
        with mock.patch.object(TownBuilder, "add", autospec=True, side_effect=TownBuilder.add) as adding:
            job = gesso.town(side, "old town", seed=1, wait=False)
            while not job.done:
                peak = max(peak, backend.memory_info().rss)
                time.sleep(0.05)
        size = sum(map(len, framing.encode(adding.call_args.args[1])))
        print(
            f"{side} m: {len(job.result().objects):,} objects in {time.perf_counter() - began:.0f} s.",
            f"Processor time: {sum(backend.cpu_times()[:2]) - used:.1f} s in the backend,",
            f"{time.process_time() - own:.1f} s in Blender. The backend's peak: {peak / 1e6:.0f} MB,",
            f"for a result of {size / 1e6:.0f} MB",
        )


def writing(folder: Path) -> None:
    """As the command and a batch write a town. Any format but .blend alters the scene, so each starts from that."""
    for side in _WRITTEN_SIDES:
        scenes.reset()
        count, times = len(gesso.town(side, "old town", seed=1).objects), []
        for suffix in (".blend", ".glb", ".fbx", ".usdc"):
            began = time.process_time()
            files.write(folder / f"{side}{suffix}")
            times.append(f"{suffix} {time.process_time() - began:.1f} s")
            files.read(folder / f"{side}.blend")
        print(f"Processor time to write {side} m, of {count:,} objects: {', '.join(times)}")


def drawn_roads() -> None:
    """In each style, a winding road. Rays from above look for it in the finished meshes."""
    xs = np.linspace(-90, 90, 361)
    line, found = np.column_stack([xs, 35 * np.sin(xs / 25)]), []
    for seed, style in enumerate(STYLES):
        scenes.reset()
        gesso.town(192, style, towns.curve("Road", line), seed=seed)
        found += [each in ("road", "bridge") for each in towns.classes_under(line)]
    print(f"A drawn road is road at {np.mean(found):.1%} of {len(found):,} points")


def pictures(folder: Path) -> None:
    """Each style at seed 1, from above and from a street."""
    folder.mkdir(parents=True, exist_ok=True)
    views: dict[str, list[Image.Image]] = {"above": [], "street": []}
    for style in STYLES:
        scenes.reset()
        plan = record.plan_of(gesso.town(256, style, seed=1).objects[0])
        views["above"].append(_render(Vector((55, -215, 250)), Vector((4, -16, 0)), 42, folder))
        views["street"].append(_render(*_street_view(plan), 24, folder))
    for name, own in views.items():
        rows = [np.hstack([*map(np.asarray, own[start : start + 4])]) for start in (0, 4)]
        Image.fromarray(np.vstack(rows)).save(folder / f"towns-{name}.jpg", quality=85)
    print(f"The pictures are in {folder}")


def _street_view(plan: TownPlan) -> tuple[Vector, Vector]:
    """An eye in the middle of a road, and where it looks: along the 70 m that have the most buildings near."""
    depth = ndimage.distance_transform_edt(np.pad(plan.classes == ROAD, 1))[1:-1, 1:-1]
    built = ndimage.uniform_filter((plan.classes == BUILDING).astype(float), 40, mode="constant")
    eyes, turns = np.random.default_rng(0).uniform(-70, 70, (2, 40_000, 2))
    lines = eyes[:, None] + np.arange(0, 70, 2)[:, None] * (turns / np.linalg.norm(turns, axis=1)[:, None])[:, None]
    depths, near = (values_at(each, plan.area, lines.reshape(-1, 2)).reshape(len(lines), -1) for each in (depth, built))
    best = lines[(depths.clip(0, 2).mean(1) + 0.3 * depths[:, 0].clip(0, 4) + near.mean(1)).argmax()]
    return Vector((*best[0], 1.7)), Vector((*best[-1], 9))


def _render(eye: Vector, target: Vector, lens: float, folder: Path) -> Image.Image:
    scene = bpy.context.scene
    if not scene.camera:
        scene.camera = scenes.add_camera((0, 0, 0), (0, 0, 0), clip_end=5000)
        bpy.ops.object.light_add(type="SUN", rotation=(0.75, 0, 0.9))
        bpy.context.object.data.energy = 2.8
        scene.world = bpy.data.worlds.new("Sky")
        scene.world.color = 0.45, 0.55, 0.7
        for node in scene.world.node_tree.nodes if scene.world.node_tree else ():
            if node.type == "BACKGROUND":
                node.inputs["Color"].default_value = (*scene.world.color, 1)
    scene.camera.location, scene.camera.data.lens = eye, lens
    scene.camera.rotation_euler = (eye - target).to_track_quat("Z", "Y").to_euler()
    scene.render.engine, scene.view_settings.view_transform = "CYCLES", "Standard"
    scene.cycles.samples, scene.cycles.max_bounces = 8, 2
    scene.render.resolution_x, scene.render.resolution_y = _PICTURE
    scene.render.filepath = str((folder / "view.png").absolute())
    with quiet():
        bpy.ops.render.render(write_still=True)
    return Image.open(scene.render.filepath).convert("RGB")
