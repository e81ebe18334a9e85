"""What the artist waits for: the first preview, and Blender's main thread."""

import time
from typing import Any

import bpy

import gesso
from benchmarks import assets
from benchmarks.speed.geometry import rippled_ring
from benchmarks.speed.timing import ROUNDS, seconds, spread
from gesso.client.task import POLL_SECONDS
from gesso.features.texture.feature import TextureSteps
from gesso.jobs import scheduler
from gesso.scene.geometry import meshes
from gesso.scene.io import files
from gesso_backend.features.texture.spec import TextureOptions

_TYPING_SECONDS = 5


def measure() -> dict[str, Any]:
    cold, typed = ([_first_preview(typing) for _ in range(ROUNDS)] for typing in (0, _TYPING_SECONDS))
    stalls = dict(zip(("start", "between", "end"), zip(*(_stalls() for _ in range(ROUNDS)), strict=True), strict=True))
    scheduler.shut_down()
    return {
        "cold_start_seconds": spread(cold),
        "after_typing_seconds": spread(typed),
        "stall_seconds": {name: spread(own) for name, own in stalls.items()},
    }


def _first_preview(typing: float) -> float:
    """The seconds from the click, with no backend running before the first key of the prompt."""
    scheduler.backend.stop()
    if typing:
        scheduler.expect_job()
        time.sleep(typing)
    return seconds(_until_a_preview)


def _until_a_preview() -> None:
    job = scheduler.start(TextureSteps(assets.load("spot"), TextureOptions("mossy stone", "starter"), previews=True))
    while not (job.done or job.preview):
        time.sleep(POLL_SECONDS)
    if job.error:
        raise job.error
    job.cancel()


def _stalls() -> tuple[float, float, float]:
    """The longest calls on the main thread, for a million triangles and a 4096² texture."""
    files.clear()
    ring = rippled_ring(1_000_000)
    mesh = meshes.new_triangle_mesh("Ring", ring.positions, ring.triangles)
    meshes.add_uv_map(mesh, "UV", ring.uvs)
    mesh.shade_smooth()
    bpy.context.scene.collection.objects.link(obj := bpy.data.objects.new("Ring", mesh))
    bpy.context.view_layer.update()
    bpy.ops.ed.undo_push()
    options: dict[str, Any] = {"size": 4096, "views": 2, "steps": 2, "refine": False}
    ticks = [seconds(lambda: gesso.texture(obj, "mossy stone", "starter", wait=False, **options))]
    while (job := scheduler.jobs[-1]).active:
        time.sleep(POLL_SECONDS)
        ticks.append(seconds(scheduler.tick))
    job.result()
    return ticks[0], max(ticks[1:-1]), ticks[-1]
