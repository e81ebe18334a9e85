"""Outline hulls, glass and cut-outs hide nothing from a job, and keep their look."""

import bpy
import numpy as np
import pytest

import gesso
from gesso.scene.geometry import evaluation
from gesso.scene.shading import materials, see_through
from gesso.scene.splats import data as splat_data
from tests.support import scenes, shaders
from tests.support.scenes import BLUE, RED, add, colour, near, paint, select_faces, state
from tests.support.shaders import cut, made, render

INK = (0, 0, 0, 1)


def culled(material):
    material.use_backface_culling = True
    return material


def ink(add):
    return add("Emission", {"Color": INK})


def clear_behind(add):
    front = add("Math", {0: 1, 1: add("NewGeometry").outputs["Backfacing"]}, operation="SUBTRACT")
    seen = add("Math", {0: front, 1: add("LightPath").outputs["Is Camera Ray"]}, operation="MULTIPLY")
    return cut(add, seen, ink(add))


def remesh_watertight(body, material):
    body.data.materials.append(material)
    hull = body.modifiers.new("Outline", "SOLIDIFY")
    hull.thickness, hull.offset, hull.use_flip_normals, hull.material_offset = 0.1, 1, True, 1
    return [body]


def duplicated(body, material, flipped=True):
    bpy.context.scene.collection.objects.link(shell := bpy.data.objects.new("Shell", body.data.copy()))
    shell.data.materials[0] = material
    shell.data.vertices.foreach_set("co", [x for each in body.data.vertices for x in each.co + 0.04 * each.normal])
    if flipped:
        shell.data.flip_normals()
    return [body, shell]


HULLS = {
    "by backfacing": lambda body: remesh_watertight(body, made(clear_behind, "Ink")),
    "culled and coloured": lambda body: remesh_watertight(body, culled(materials.new_material("Ink"))),
    "a shell": lambda body: duplicated(body, culled(made(ink, "Ink"))),
    "from a format that cannot cull": lambda body: duplicated(body, made(ink, "Ink")),
    "drawn from behind": lambda body: duplicated(
        body, made(lambda add: cut(add, add("NewGeometry").outputs["Backfacing"], ink(add)), "Ink"), flipped=False
    ),
}


def found(objects):
    bpy.context.view_layer.update()
    kinds = see_through.find([(obj, evaluation.read_evaluated(obj)) for obj in objects])
    return {material.name: kind.name for material, kind in kinds.items()}


@pytest.mark.parametrize("shape", ["uv_sphere", "cube", "monkey", "torus"])
@pytest.mark.parametrize("hull", HULLS)
def test_an_outline_hull_is_known(hull, shape):
    assert found(HULLS[hull](add(shape, material=materials.new_material("Body")))) == {"Ink": "OUTLINE"}


def test_a_room_and_a_lining_are_no_hulls():
    room = add(size=4, material=culled(materials.new_material("Walls")))
    room.data.flip_normals()
    assert found([room, add("monkey", size=1.6, material=materials.new_material("Statue"))]) == {}
    body, lining = duplicated(add("uv_sphere", material=materials.new_material("Skin")), culled(made(ink, "Lining")))
    assert found([body, lining, add("uv_sphere", radius=1.08, material=materials.new_material("Coat"))]) == {}


@pytest.mark.parametrize("has_uvs", [True, False])
def test_a_body_is_painted_through_its_outline_which_stays(tmp_path, has_uvs):
    body = add("uv_sphere", material=made(lambda add: add("Emission"), "Body"), calc_uvs=has_uvs)
    objects = HULLS["by backfacing"](body)
    before = render(tmp_path, 2.6, 64)
    notes = paint(objects).notes
    assert notes[:2] == ["100% of the surface was seen, in 6 views.", '"Ink" is an outline, and was left as it is.']
    after = render(tmp_path, 2.6, 64)
    is_ink = (before == (0, 0, 0, 255)).all(2)
    assert (is_ink.sum() > 100, after[is_ink, :3].max(), tuple(after[32, 32, :3])) == (True, 0, near(RED))


def test_a_region_on_the_outline_alone_is_refused():
    body, shell = HULLS["a shell"](add(material=materials.new_material("Body")))
    select_faces(body, lambda _: False)
    before = state()
    with pytest.raises(gesso.GessoError, match='nothing to paint: "Ink" is an outline'):
        paint([body, shell], faces="selected")
    assert state() == before


GLASS = {
    "glass": lambda add: add("BsdfGlass"),
    "transmission": lambda add: add("BsdfPrincipled", {"Transmission Weight": 1}),
    "faint alpha": lambda add: add("BsdfPrincipled", {"Alpha": 0.2}),
    "architectural": lambda add: add(
        "MixShader", {0: add("Fresnel"), 1: add("BsdfTransparent"), 2: add("BsdfAnisotropic")}
    ),
}


def jar(glass="glass"):
    return add(name="Statue", size=1), add("uv_sphere", name="Jar", radius=1.5, material=made(GLASS[glass], "Glass"))


@pytest.mark.parametrize("glass", GLASS)
def test_what_stands_under_glass_is_painted_and_the_glass_is_not(glass):
    statue, dome = jar(glass)
    result = paint([statue, dome])
    assert (colour(statue), gesso.takes(dome), result.objects) == (near(RED), [], [statue])
    assert result.notes[0].startswith("100% of the surface was seen")
    assert result.notes[1].startswith('"Glass" is see-through, and was left as it is.')


@pytest.mark.parametrize("how", ["alone", "material's prompt", "object's prompt", "region"])
def test_glass_is_tinted_when_it_is_what_was_asked_for(how):
    statue, dome = jar()
    statue.location.x = 4
    select_faces(statue, lambda _: False)
    options = {"region": {"faces": "selected"}, "alone": {}}.get(
        how, {"prompts": {"Glass" if how == "material's prompt" else "Jar": "blue"}}
    )
    paint(dome if how == "alone" else [statue, dome], "red" if "prompts" in options else "blue", **options)
    (socket,) = materials.colour_inputs(dome.active_material)
    assert (socket.node.type, colour(dome)) == ("BSDF_GLASS", near(BLUE))


def test_a_box_of_fog_stays_fog():
    fog = materials.new_material("Fog")
    tree = fog.node_tree
    tree.nodes.remove(scenes.shader(fog))
    tree.links.new(tree.nodes.new("ShaderNodeVolumeScatter").outputs[0], tree.get_output_node("ALL").inputs["Volume"])
    box, cube = add(size=5, material=fog), add()
    with pytest.raises(gesso.GessoError, match='nothing to paint: "Fog" is invisible'):
        paint(box)
    paint([box, cube])
    assert (colour(cube), gesso.takes(box)) == (near(RED), [])


@pytest.mark.parametrize("around", ["glass", "outline"])
def test_splats_are_of_what_is_inside(around):
    objects = jar() if around == "glass" else HULLS["a shell"](add(size=1, material=materials.new_material("Body")))
    result = gesso.splats(source=objects, count=1000, iterations=0)
    means = splat_data.read(result.objects[0]).means
    assert np.ptp(means, axis=0) == pytest.approx([1, 1, 1], abs=0.001)
    assert "and has no splats" in result.notes[0]


def test_views_pass_through_a_cut_out():
    image = shaders.picture()
    cage = add(
        name="Cage", size=2, material=made(lambda add: cut(add, shaders.texture(add).outputs[1], add("Emission")))
    )
    inner = add(name="Inner", size=1)
    result = paint([cage, inner])
    assert not [note for note in result.notes if "No view reached" in note]
    assert image in materials.images_in(cage.active_material)
