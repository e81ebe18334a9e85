"""The tutorial, docs/tutorial.md, on the chest that __main__.py has opened."""

import bmesh
import bpy

import gesso
from gesso.jobs import scheduler
from tests.window.acting import WINDOW, click, finished, open_sidebar, operate, play, press, shot, until, view

DRAFTS, DIRECTION = 312, 380


def chest():
    return bpy.data.objects["Chest"]


def direct():
    space = view().spaces.active
    space.region_3d.view_distance, space.region_3d.view_location = 7, (0.7, 0.4, 1.4)
    space.region_3d.view_rotation = (0.78, 0.55, 0.17, 0.24)
    space.region_3d.view_rotation.normalize()
    space.overlay.show_floor = space.overlay.show_bones = space.overlay.show_cursor = False
    yield from open_sidebar()
    settings = bpy.context.scene.gesso
    settings.prompt, settings.size, settings.use_seed, settings.seed = "mossy planks", "1024", True, 3
    yield from operate("add_part")
    settings.prompts[0].prompt = "black iron"
    yield from click(DIRECTION)
    yield from shot("1-direction")
    yield from click(DIRECTION)


def draft_and_finish():
    yield from click(DRAFTS, 0.7)
    yield from until(lambda: scheduler.jobs and scheduler.jobs[-1].status.fraction > 0.35)
    yield from shot("2-drafting")
    yield from finished()
    yield from shot("2-drafted")
    yield from click(12)  # folds the Paint panel away
    yield from operate("show_take", key=gesso.takes(chest())[2].key)
    yield 5
    yield from shot("3-takes")
    bpy.context.scene.gesso.occlusion = True
    yield from operate("finish", key=gesso.takes(chest())[2].key)
    yield from finished()
    yield from operate("delete_take", key=gesso.takes(chest())[-1].key, others=True)
    yield from shot("4-finished")
    yield from click(12)


def repaint_in_edit_mode():
    yield from press("Tab")
    mesh = bmesh.from_edit_mesh(chest().data)
    for element in (*mesh.verts, *mesh.edges, *mesh.faces):
        element.select = False
    for face in mesh.faces:
        if face.material_index == 0:
            face.select_set(True)
    bmesh.update_edit_mesh(chest().data)
    settings = bpy.context.scene.gesso
    settings.prompts[0].prompt, settings.region = "gold", "faces"
    bpy.ops.ed.undo_push()
    yield from operate("generate")
    yield from finished()
    assert (chest().mode, len(gesso.takes(chest()))) == ("EDIT", 2)
    yield from press("ctrl+z")
    assert (chest().mode, [take.shown for take in gesso.takes(chest())]) == ("EDIT", [True])
    yield from press("ctrl+shift+z")
    assert len(gesso.takes(chest())) == 2
    if chest().mode == "EDIT":
        yield from press("Tab")
    yield from click(12)
    yield 15
    yield from shot("5-repainted")


def export():
    with bpy.context.temp_override(window=WINDOW, area=view()):
        bpy.ops.gesso.export_textures("INVOKE_DEFAULT", preset="unreal")
    yield 3
    yield from shot("6-export")


play(direct, draft_and_finish, repaint_in_edit_mode, export)
