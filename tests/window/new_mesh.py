"""The Mesh tab, docs/meshes.md, from a profile that has no encoder yet."""

import bpy

import gesso
from gesso.jobs import scheduler
from gesso_backend.core.registry import catalogue
from tests.window import acting
from tests.window.acting import click, press, shot, until


def generated():
    return [obj for obj in bpy.data.objects if "gesso_shapes" in obj]


def get_the_encoder():
    bpy.data.objects.remove(bpy.data.objects["Cube"])
    acting.look(2.6, (0.25, 0.1, 0.5))
    yield from acting.open_sidebar()
    yield from click("mesh")
    settings = bpy.context.scene.gesso_mesh
    settings.size, settings.use_seed, settings.seed = "512", True, 1
    yield from acting.fill("prompt", "a wooden chair")
    yield from shot("1-offer")
    size = sum(source.megabytes for source in catalogue.model("minilm").sources)
    yield from click(f"Download MiniLM ({size:.0f} MB)")
    yield from acting.key("RET")
    yield from until(lambda: not any(task.active for task in scheduler.tasks.values()))
    assert catalogue.model("minilm").installed


def make_takes():
    yield from click("4 Takes")
    yield from acting.working("2-working", 0.55)
    yield from acting.finished()
    yield from shot("3-takes")
    yield from press("Z", ctrl=True)
    assert not generated()
    yield from press("Z", ctrl=True, shift=True)
    yield from click("Take 3")
    assert [take.shown for take in gesso.takes(generated())] == [False, False, True, False]


acting.play(get_the_encoder, make_takes)
