"""A room, a knight's hidden parts, a large floor and a wall module, painted by the starter."""

import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import bpy
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import uniform_filter

import gesso
from benchmarks import assets, methods
from gesso.features.texture import expectation
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.features.texture import run as texture
from gesso_backend.features.texture.spec import TextureOptions
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.view import View
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.texturing.sampling.context import SamplingContext
from gesso_backend.texturing.sampling.methods import synced
from tests.support import painting, room_tutorial, rooms, scenes, shapes
from tests.support.painting import join_ratio

OUT = Path("out/surfaces").absolute()


def fine_detail(picture: NDArray[Any]) -> NDArray[np.float64]:
    """(height, width, 3) in 0..1, minus its 7 x 7 box blur, as in `methods.detail`."""
    return picture - uniform_filter(picture, (7, 7, 1))


def floor() -> None:
    """Of 8 m, at 256 pixels a metre."""
    models, mesh = ModelCache(), rooms.floor()
    for prompt in ("cobblestone", "red brick"):
        request = painting.request_for(mesh, prompt=prompt, size=2048, density=256)
        start, result = time.perf_counter(), texture.run(request, models, Reporter())
        seconds, fine = time.perf_counter() - start, fine_detail(painting.texels(result) / 255)[4:-4, 4:-4]
        Image.fromarray(painting.texels(result).astype(np.uint8)).save(OUT / f"floor, {prompt}.jpg", quality=90)
        single = _single_view(prompt, models)
        # The frames are a metre wide, and their paint fades in over the outer 8%.
        cameras, places = painting.planned(request)[1].close_passes[-1].cameras, (np.arange(4, 2044) + 0.5) / 1024 - 1
        ratios = []
        for axis in (0, 1):
            off_centre = np.abs(places[:, None] - np.unique([camera.centre[axis] for camera in cameras])) / 0.125
            on_border, power = ((off_centre > 0.8) & (off_centre < 1)).any(1), (fine**2).mean((axis, 2))
            ratios.append((power[on_border].mean() / power[~on_border].mean()) ** 0.5)
        print(f"floor, {prompt}: {fine.std() / single:.0%} of a view's detail, and along borders", end=" ")
        print(f"{max(ratios):.2f} times that elsewhere. {result.notes[0]} {seconds:.0f} s", flush=True)


@torch.inference_mode()
def _single_view(prompt: str, models: ModelCache) -> float:
    """The fine detail of a view that is synced with none, over three seeds."""
    model, view = catalogue.model("starter"), View(shapes.surface(rooms.floor()), Camera(0, 90, 2.2), 256)
    contexts = (
        SamplingContext(
            models.get(model), model.settings, prompt, "off", torch.Generator().manual_seed(seed), Reporter()
        )
        for seed in (1, 2, 3)
    )
    return float(np.mean([methods.detail(synced(context, [view])) for context in contexts]))


def module() -> None:
    models = ModelCache()
    for prompt in ("cobblestone", "red brick", "planks"):
        requests = (
            painting.request_for(shapes.wall(), prompt=prompt, seamless=axes, views=1) for axes in ("none", "xz")
        )
        plain, made = (painting.texels(texture.run(request, models, Reporter())) for request in requests)
        Image.fromarray(np.tile(made, (2, 2, 1)).astype(np.uint8)).save(OUT / f"module, {prompt}.jpg", quality=90)
        ratios = [f"{join_ratio(each):.2f} and {join_ratio(each.swapaxes(0, 1)):.2f}" for each in (made, plain)]
        print(f"module, {prompt}: {ratios[0]} across the joins in X and Z, against {ratios[1]} without", flush=True)


def _own_colours(objects: list[Any], main: str, prompts: dict[str, str]) -> dict[str, float]:
    """The share of each object, hidden or not, whose strongest channel is the colour that its prompt starts with."""
    print(gesso.texture(objects, main, prompts=prompts, size=512, uv="new", detail=0, seed=1).notes[0])
    channels = {"red": 0, "green": 1, "blue": 2}
    own = {obj.name: channels[prompts.get(obj.name, main).split()[0]] for obj in objects}
    return {obj.name: round((scenes.surface_colours(obj)[1].argmax(1) == own[obj.name]).mean(), 3) for obj in objects}


def room() -> None:
    for doorway in (False, True):
        scenes.reset()
        mesh, parts = rooms.room(doorway)
        objects = [
            scenes.from_arrays(SimpleNamespace(positions=mesh.positions, triangles=mesh.triangles[parts == part]), name)
            for part, name in enumerate(("Floor", "Walls", "Pillars"))
        ]
        shares = _own_colours(objects, "red brick", {"Floor": "green cobblestone", "Pillars": "blue marble"})
        print(f"room {'with' if doorway else 'without'} a doorway: {shares}", flush=True)


def knight() -> None:
    objects = assets.load("knight")
    head, cape = (next(obj.name for obj in objects if word in obj.name) for word in ("Head", "Cape"))
    print("knight:", _own_colours(objects, "red rust", {head: "blue marble", cape: "green fabric"}), flush=True)


def tutorial() -> None:
    """docs/room.md as it stands, and its picture."""
    scenes.reset()
    bpy.ops.wm.save_as_mainfile(filepath=str(OUT / "room.blend"))
    start = time.perf_counter()
    room_tutorial.run(OUT)
    print(f"tutorial: {time.perf_counter() - start:.0f} s", flush=True)
    bpy.ops.wm.save_mainfile()
    Image.fromarray(np.hstack(room_tutorial.renders(OUT, 720, 48))).save(OUT / "room.jpg", quality=85)


def views() -> None:
    """The panel's guess beside the plan, at the default settings."""
    for name in assets.NAMES:
        objects = assets.load(name)
        start, planned = time.perf_counter(), gesso.plan_cameras(objects).notes[0]
        seconds, guessed = time.perf_counter() - start, expectation.expected(objects, TextureOptions("any"))
        print(f"{name:14} {planned} {guessed}. Planned in {seconds:.1f} s", flush=True)


def main() -> None:
    OUT.mkdir(parents=True, exist_ok=True)
    for part in (views, room, knight, floor, module, tutorial):
        part()
