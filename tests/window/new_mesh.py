"""The Mesh panel, docs/meshes.md, from a profile that has no encoder yet."""

from pathlib import Path

import bpy

import gesso
from gesso.jobs import scheduler
from gesso_backend.core.registry import catalogue
from tests.window.acting import click, finished, open_sidebar, operate, play, press, shot, until, view

PAINT, MESH, TAKES = 12, 38, 251
SECTIONS = 404, 378, 352  # below the offer of an encoder, from the last
CHAIR = Path(__file__).parents[3] / "shared/assets/images/chair.png"


def generated():
    return [obj for obj in bpy.data.objects if "gesso_shapes" in obj]


def get_the_encoder():
    bpy.data.objects.remove(bpy.data.objects["Cube"])
    space = view().spaces.active
    space.region_3d.view_distance, space.region_3d.view_location = 3, (0.25, 0.1, 0.5)
    space.region_3d.view_rotation = (0.78, 0.55, 0.17, 0.24)
    space.region_3d.view_rotation.normalize()
    yield from open_sidebar()
    yield from click(PAINT)
    yield from click(MESH)
    yield from shot("1-empty")
    settings = bpy.context.scene.gesso_mesh
    settings.prompt, settings.size, settings.use_seed, settings.seed = "a wooden chair", "512", True, 1
    view().tag_redraw()
    yield from shot("2-offer")
    for section in SECTIONS:
        yield from click(section)
    yield from shot("2-sections")
    yield from operate("get_model", name="minilm")
    yield from until(lambda: catalogue.model("minilm").installed)
    yield 2


def make_takes():
    bpy.ops.ed.undo_push()
    yield from click(TAKES, 0.7)
    yield from until(lambda: scheduler.jobs and scheduler.jobs[-1].status.fraction > 0.55, 120)
    yield from shot("3-working")
    yield from until(lambda: not scheduler.jobs[-1].active, 900)
    yield from finished()
    yield from shot("4-takes")
    yield from press("ctrl+z")
    assert not generated()
    yield from press("ctrl+shift+z")
    yield from operate("show_take", key=gesso.takes(generated())[2].key, owner=generated()[0].name)
    assert [take.shown for take in gesso.takes(generated())] == [False, False, True, False]


def from_a_picture():
    settings = bpy.context.scene.gesso_mesh
    settings.prompt, settings.image = "", bpy.data.images.load(str(CHAIR))
    bpy.context.scene.cursor.location = 0.8, 0.4, 0
    yield from operate("get_model", name="dinov2-small")
    yield from until(lambda: catalogue.model("dinov2-small").installed)
    yield from operate("generate_mesh")
    yield from finished()
    assert len(generated()) == 2
    yield from shot("5-picture")


play(get_the_encoder, make_takes, from_a_picture)
