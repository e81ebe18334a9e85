"""The tutorial, docs/tutorial.md, on the chest that __main__.py has opened."""

import bmesh
import bpy

import gesso
from tests.window import acting
from tests.window.acting import click, fill, finished, press, section, shot, view


def chest():
    return bpy.data.objects["Chest"]


def direct():
    acting.look(6.5, (0.7, 0.4, 1.4))
    overlay = view().spaces.active.overlay
    overlay.show_floor = overlay.show_bones = overlay.show_cursor = False
    yield from acting.open_sidebar()
    settings = bpy.context.scene.gesso
    settings.size, settings.use_seed, settings.seed = "1024", True, 3
    yield from fill("prompt", "mossy planks")
    yield from click("explain_starter")
    yield from section("Direction")
    yield from click("Add Prompt for a Part", scroll=True)
    yield from fill("Its prompt", "black iron", scroll=True)
    yield from shot("1-direction")
    yield from section("Direction")
    yield from acting.scroll_up()


def draft_and_finish():
    yield from click("4 Drafts")
    yield from acting.working("2-drafting", 0.35)
    yield from finished()
    yield from click("Draft 3")
    yield from acting.drawn()
    yield from shot("3-takes")
    bpy.context.scene.gesso.occlusion = True
    yield from click("Finish Draft 3")
    yield from finished()
    yield from click("This Take", "Delete Others")
    yield from shot("4-finished")


def fix_a_spot():
    yield from fill("prompt", "rust")
    yield from click("Paint Mask")
    yield from finished()
    yield from acting.brush_stroke(0.42, 0.68)
    yield from shot("5-mask")
    yield from click("Generate")
    yield from finished()
    yield from shot("6-spot")
    assert chest().data.uv_layers.keys() == ["UVMap", "Lightmap"]


def repaint_in_edit_mode():
    yield from press("TAB")
    mesh = bmesh.from_edit_mesh(chest().data)
    for element in (*mesh.verts, *mesh.edges, *mesh.faces):
        element.select = False
    for face in mesh.faces:
        if face.material_index == 0:
            face.select_set(True)
    bmesh.update_edit_mesh(chest().data)
    bpy.context.scene.gesso.prompts[0].prompt = "gold"
    yield from click("Paint Only These 6 Faces")
    yield from click("Generate")
    yield from finished()
    assert (chest().mode, len(gesso.takes(chest()))) == ("EDIT", 3)
    yield from press("Z", ctrl=True)
    assert (chest().mode, [take.shown for take in gesso.takes(chest())]) == ("EDIT", [False, True])
    yield from press("Z", ctrl=True, shift=True)
    assert len(gesso.takes(chest())) == 3
    if chest().mode == "EDIT":
        yield from press("TAB")
    yield from acting.drawn()
    yield from shot("7-repainted")


acting.play(direct, draft_and_finish, fix_a_spot, repaint_in_edit_mode)
