"""How Blender's main thread fares as a job's objects grow in number. Alone: `python -m benchmarks.speed.crowds`."""

import json
import statistics
import time
from collections.abc import Callable
from typing import Any

import bpy
from bpy.types import Object

import gesso
from benchmarks.speed.timing import ROUNDS, spread
from gesso.jobs import scheduler
from gesso.scene.io import files
from gesso.scene.shading import materials

_FEW, _MANY = 125, 500
_CROWDS = ("one_material", "own_materials", "one_atlas", "linked_duplicates", "modifiers")
_QUICK: dict[str, Any] = {"steps": 1, "views": 2, "refine": False, "size": 64, "seed": 1}


def measure(crowds: tuple[str, ...] = _CROWDS) -> dict[str, Any]:
    """In this process's CPU seconds, which leave out the wait for the backend and for the unwrapping."""
    _calls("one_material", 2)  # to warm up
    figures: dict[str, Any] = {}
    for crowd in crowds:
        rounds = [(_calls(crowd, _FEW), _calls(crowd, _MANY)) for _ in range(ROUNDS)]
        figures[f"crowd_{crowd}"] = {
            call: {
                "ratio": round(statistics.median(many[call] / few[call] for few, many in rounds), 2),
                _FEW: spread([few[call] for few, _ in rounds]),
                _MANY: spread([many[call] for _, many in rounds]),
            }
            for call in rounds[0][0]
        }
    scheduler.shut_down()
    return figures


def _calls(crowd: str, count: int) -> dict[str, float]:
    objects = _scene(crowd, count)
    times = {"texture": _cpu_seconds(lambda: gesso.texture(objects, "red brick", "starter", **_QUICK))}
    (take,) = gesso.takes(objects)
    times["show_take"] = _cpu_seconds(lambda: gesso.show_take(objects, None), lambda: gesso.show_take(objects, take))
    times["delete_take"] = _cpu_seconds(lambda: gesso.delete_take(objects, take))
    return times


def _scene(crowd: str, count: int) -> list[Object]:
    """Small balls in a grid. Those that share a material overlap on its UVs, and so need a new map."""
    files.clear()
    bpy.ops.mesh.primitive_uv_sphere_add(segments=8, ring_count=4)
    first = bpy.context.object
    first.data.materials.append(material := materials.new_material("Ball"))
    if crowd == "one_atlas":
        texture = material.node_tree.nodes.new("ShaderNodeTexImage")
        texture.image = bpy.data.images.new("Atlas", 64, 64)
        material.node_tree.links.new(texture.outputs["Color"], materials.colour_inputs(material)[0])
    if crowd == "modifiers":
        first.modifiers.new("Smooth", "SUBSURF").levels = 1
    objects = [first]
    for number in range(1, count):
        bpy.context.scene.collection.objects.link(obj := first.copy())
        obj.location = 2.2 * (number % 25), 0, 2.2 * (number // 25)
        if crowd != "linked_duplicates":
            obj.data = first.data.copy()
        if crowd in ("own_materials", "one_atlas"):
            obj.data.materials[0] = material.copy()
        objects.append(obj)
    bpy.context.view_layer.update()
    return objects


def _cpu_seconds(*calls: Callable[[], object]) -> float:
    start = time.process_time()
    for call in calls:
        call()
    return time.process_time() - start


if __name__ == "__main__":
    for name, value in measure().items():
        print(f"{name}: {json.dumps(value)}", flush=True)
