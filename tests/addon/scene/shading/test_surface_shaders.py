"""Unlit, emissive, cut-out and grouped materials keep their meaning, as Cycles renders them."""

import bpy
import numpy as np
import pytest

import gesso
from gesso.scene.shading import materials, node_search, opacity, surface_shaders
from gesso.scene.shading.node_building import builder
from gesso.scene.splats import data as splat_data
from tests.support import scenes, shaders
from tests.support.scenes import BLUE, RED, near, paint, select_faces, state
from tests.support.shaders import GREEN, card, cut, grouped, made, render, texture

BLACK = (0, 0, 0, 1)


def emission(add):
    return cut(add, (node := texture(add)).outputs["Alpha"], add("Emission", {"Color": node}))


def bare_colour(add):
    return cut(add, (node := texture(add)).outputs["Alpha"], add("NodeReroute", {0: node}))


def black_base(add):
    node = texture(add)
    glow = {"Emission Color": node, "Emission Strength": 1, "Alpha": node.outputs["Alpha"]}
    return add("BsdfPrincipled", {"Base Color": BLACK} | glow)


def base_and_glow(add):
    shader = black_base(add)
    shader.id_data.links.new(texture(add).outputs["Color"], shader.inputs["Base Color"])
    return shader


def black_diffuse_added(add):
    both = add("AddShader", {0: add("BsdfDiffuse", {"Color": BLACK}), 1: add("Emission", {"Color": texture(add)})})
    return cut(add, texture(add).outputs["Alpha"], both)


def unlit_for_the_camera(add):
    rays = {0: add("LightPath"), 1: add("BsdfDiffuse"), 2: add("Emission", {"Color": texture(add)})}
    return cut(add, texture(add).outputs["Alpha"], add("MixShader", rays))


def switched_to_unlit(add):
    return add("MixShader", {0: 0, 1: emission(add), 2: add("BsdfPrincipled")})


def clear_second(add):
    hole = add("Math", {0: texture(add).outputs["Alpha"], 1: 0.5}, operation="LESS_THAN")
    return add("MixShader", {0: hole, 1: add("Emission", {"Color": texture(add)}), 2: add("BsdfTransparent")})


def group_with_inputs(add):
    def inside(add, tint, albedo, alpha):
        tinted = add("MixRGB", {0: 1, 1: tint, 2: albedo}, blend_type="MULTIPLY")
        return cut(add, alpha, add("Emission", {"Color": tinted}))

    node = texture(add)
    return grouped(add, inside, {"Color": (1, 1, 1, 1), "Albedo": node, "Cut": node.outputs["Alpha"]})


def closed_groups(add):
    return grouped(add, lambda add: grouped(add, emission))


def colour_from_a_group(add):
    colour = grouped(add, texture, output="Color")
    return cut(add, grouped(add, lambda add: texture(add).outputs["Alpha"], output="Float"), colour)


def muted_nodes(add):
    inverted = add("Invert", {"Color": texture(add)}, mute=True)
    return cut(add, texture(add).outputs["Alpha"], add("Emission", {"Color": inverted}))


WIRINGS = [
    *(emission, bare_colour, black_base, base_and_glow, black_diffuse_added, clear_second),
    *(unlit_for_the_camera, switched_to_unlit),
    *(group_with_inputs, closed_groups, colour_from_a_group, muted_nodes, "MASK", "BLEND"),
]


@pytest.fixture(params=WIRINGS, ids=lambda wiring: getattr(wiring, "__name__", wiring))
def leaf(request, tmp_path):
    """A card that glows green on its right half, and is clear on its left."""
    wiring = request.param
    return card(shaders.imported_unlit(tmp_path, wiring) if isinstance(wiring, str) else made(wiring))


def shown(folder):
    """In the dark: the colours at the bottom and the top of the right half, and the alpha of the left."""
    pixels = render(folder, sky=0)
    return tuple(pixels[4, 24, :3]), tuple(pixels[28, 24, :3]), pixels[:, 3:13, 3].max()


def test_painting_and_repainting_keep_the_glow_and_the_cut_out(leaf, tmp_path):
    select_faces(leaf, lambda centre: centre.y > 0)
    original = state()
    (top,) = paint(leaf, "blue", faces="selected").takes
    assert shown(tmp_path) == (near(GREEN), near(BLUE), 0)
    assert paint(leaf).notes[1:] == []
    assert shown(tmp_path) == (near(RED), near(RED), 0)
    gesso.show_take(leaf, top)
    assert shown(tmp_path) == (near(GREEN), near(BLUE), 0)
    gesso.delete_take(leaf, *gesso.takes(leaf))
    assert shown(tmp_path) == (near(GREEN), near(GREEN), 0)
    bpy.data.images.remove(bpy.data.images["Render Result"])
    assert state() == original


def test_splats_take_the_colour_and_the_cut_out(leaf):
    splats = splat_data.read(gesso.splats(source=leaf, count=1000, iterations=0).objects[0])
    assert splats.means[:, 0].min() > -0.05
    assert tuple(255 * np.median(0.5 + 0.2820948 * splats.sh_coeffs[:, 0], axis=0)) == near(GREEN)


def test_exported_maps_have_the_colour_and_the_cut_out(leaf, tmp_path):
    texels = scenes.pixels(bpy.data.images.load(str(gesso.export_textures(leaf, tmp_path / "maps").files[0])), "RGBA")
    assert [tuple(texels[16, column]) for column in (4, 28)] == [near((*GREEN, 0)), near((*GREEN, 255))]


@pytest.mark.parametrize("mode", ["OPAQUE", "MASK"])
def test_an_unlit_material_is_exported_with_its_paint_and_its_alpha(tmp_path, mode):
    obj = card(shaders.imported_unlit(tmp_path, mode))
    assert "has no input for some of the maps" in paint(obj, normal_map=True).notes[-1]
    texels = scenes.pixels(bpy.data.images.load(str(gesso.export_textures(obj, tmp_path / "maps").files[0])), "RGBA")
    assert [tuple(texels[64, column]) for column in (10, 110)] == [
        near((*RED, 255 if mode == "OPAQUE" else 0)),
        near((*RED, 255)),
    ]


def test_a_colour_wired_straight_to_the_output_comes_back_after_its_paint_was_deleted(tmp_path):
    paint(obj := card(material := made(texture)))
    assert shown(tmp_path) == (near(RED), near(RED), 255)
    material.node_tree.nodes.remove(materials.colour_node(material))
    gesso.show_take(obj, None)
    assert shown(tmp_path) == (near(GREEN), near(GREEN), 255)


def test_a_group_that_is_opened_for_paint_stays_as_it_was_for_other_materials(tmp_path):
    obj = card(material := made(closed_groups))
    other = material.copy()
    paint(obj)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"), copy=True)
    assert materials.colour_source(other)[0].name == "Leaf"
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    assert shown(tmp_path) == (near(RED), near(RED), 0)
    gesso.show_take(bpy.data.objects["Grid"], None)
    assert shown(tmp_path) == (near(GREEN), near(GREEN), 0)


def test_pbr_maps_reach_a_shader_inside_groups_and_leave_again(marigold):
    def inside(add):
        return grouped(add, lambda add: add("BsdfPrincipled", {"Base Color": texture(add), "Roughness": 0.3}))

    def inner(name):
        (socket,) = surface_shaders.inside_groups(material, name)
        return node_search.trace(socket)

    obj = card(material := made(lambda add: grouped(add, inside)))
    original = state()
    (plain,) = paint(obj).takes
    result = paint(obj, pbr=True, normal_map=True)
    assert [inner(name).image for name in ("Base Color", "Roughness", "Metallic", "Normal")] == result.images
    assert result.notes[1:] == []
    gesso.show_take(obj, plain)
    assert (inner("Roughness").scale[0], scenes.colour(obj)) == (pytest.approx(0.3), near(RED))
    gesso.delete_take(obj, *gesso.takes(obj))
    assert state() == original


@pytest.mark.parametrize("regional", [False, True])
def test_each_engines_output_is_painted_and_an_inactive_one_is_not(regional):
    material = materials.new_material("Engines")
    add = builder(material.node_tree, "ShaderNode")
    colours = {}
    for kind, target in (("BsdfDiffuse", "ALL"), ("BsdfPrincipled", "EEVEE"), ("Emission", "CYCLES")):
        shader = add(kind, {0: texture(add)})
        add("OutputMaterial", {0: shader}, target=target).is_active_output = kind != "BsdfDiffuse"
        colours[kind] = shader.inputs[0]
    select_faces(obj := card(material), lambda centre: centre.y > 0 or not regional)
    (image,) = paint(obj, faces="selected" if regional else "all").images
    own = bpy.data.images["Leaf"]
    assert [socket.links[0].from_node.image for socket in colours.values()] == [own, image, image]
    gesso.show_take(obj, None)
    assert [socket.links[0].from_node.image for socket in colours.values()] == [own] * 3


@pytest.mark.parametrize("in_group", [False, True])
def test_toon_shading_is_kept_and_the_paint_goes_in_before_it(in_group):
    def toon(add, colour):
        bands = add("ValToRGB", {0: add("ShaderToRGB", {0: add("BsdfDiffuse")})})
        return add("Emission", {"Color": add("MixRGB", {0: 1, 1: bands, 2: colour}, blend_type="MULTIPLY")})

    material = made(lambda add: grouped(add, toon, {"Tex": texture(add)}) if in_group else toon(add, texture(add)))
    (image,) = paint(card(material)).images
    (socket,) = materials.colour_inputs(material)
    assert (socket.node.type, socket.links[0].from_node.image) == ("GROUP" if in_group else "MIX_RGB", image)


def test_black_plastic_is_painted_under_its_gloss():
    material = made(lambda add: add("MixShader", {1: add("BsdfDiffuse", {0: BLACK}), 2: add("BsdfAnisotropic")}))
    assert [socket.node.type for socket in materials.colour_inputs(material)] == ["BSDF_DIFFUSE"]


def test_a_translucent_leaf_is_painted_on_both_of_its_shaders():
    def both(add):
        sides = (add(kind, {"Color": texture(add)}) for kind in ("BsdfDiffuse", "BsdfTranslucent"))
        return add("MixShader", dict(enumerate(sides, 1)))

    paint(card(material := made(both)))
    assert [image.name.split("_")[0] for image in materials.images_in(material)] == ["Made"]


@pytest.mark.parametrize(
    ("kind", "inputs", "settings"),
    [
        ("Math", {1: 0.3}, {"operation": "GREATER_THAN"}),
        ("Math", {}, {"operation": "ROUND"}),
        ("Math", {1: -2, 2: 1.5}, {"operation": "MULTIPLY_ADD", "use_clamp": True}),
        ("MapRange", {1: 0.2, 2: 0.6, 3: 1, 4: 0.1}, {}),
        ("Clamp", {1: 0.25, 2: 0.5}, {}),
        ("ValToRGB", {}, {}),
    ],
)
def test_the_opacity_of_a_mask_through_nodes_is_what_cycles_renders(tmp_path, kind, inputs, settings):
    ramp = bpy.data.images.new("Ramp", 32, 1, alpha=True)
    levels = np.arange(32) * 8 + 3
    ramp.pixels.foreach_set(np.repeat(levels / 255, 4).astype(np.float32))

    def wire(add):
        alpha = add("TexImage", image=ramp, interpolation="Closest").outputs["Alpha"]
        return cut(add, add(kind, {0: alpha} | inputs, **settings), add("Emission"))

    card(material := made(wire))
    bpy.context.scene.cycles.filter_width = 0.01
    assert render(tmp_path)[..., 3].mean(0) / 255 == pytest.approx(opacity.of(material).curve[levels], abs=0.06)
