"""Fixing a spot: a brushed mask, the feather, and fading the repaint."""

import bpy
import numpy as np
import pytest

import gesso
from gesso.features.texture import masks
from gesso.features.texture.ui import masking
from gesso.jobs import scheduler
from gesso.scene.geometry import meshes
from gesso.scene.images import pixels
from gesso.scene.shading import materials
from gesso.ui.inputs import fade_slider
from tests.addon.features.texture.test_repaint import texels, wall
from tests.support import hero, scenes
from tests.support.scenes import BLUE, RED, add, near, noise_image, paint, select_faces, textured, transform_uvs

OTHERS = ("a take", "the artist's image", "a float image")


def repaint(obj, **options):
    select_faces(obj, lambda centre: centre.x > 0)
    return paint(obj, "blue", faces="selected", **options).takes[0]


def brush(obj, face):
    """Black over the box around that face, in the mask's own layout."""
    image = masks.of(obj)
    uvs = masks.layout(image)[list(face.loop_indices)] * image.size[0]
    (left, bottom), (right, top) = uvs.min(0).astype(int), uvs.max(0).astype(int)
    rgba = np.zeros((*image.size, 4), np.float32)
    rgba[bottom:top, left:right, 3] = 1
    image.pixels.foreach_set(rgba.ravel())


@pytest.mark.usefixtures("registered")
def test_a_brushed_mask_repaints_its_spot_alone_and_leaves_the_mesh_and_the_tools_as_they_were(tmp_path):
    """Two materials of the cube lie on the same UVs, and a neighbour is selected too."""
    neighbour, cube = add(name="Neighbour", location=(4, 0, 0)), add()
    cube.data.materials.append(materials.new_material("Sides"))
    cube.data.materials.append(materials.new_material("Top"))
    cube.data.polygons[5].material_index = 1  # the top
    transform_uvs(cube, lambda uvs: np.r_[uvs[:20], uvs[:4]])
    cube.modifiers.new("Bevel", "BEVEL").width = 0.01
    neighbour.select_set(True)
    paint([cube, neighbour], "red")
    settings, tools = bpy.context.scene.gesso, bpy.context.tool_settings.image_paint
    settings.prompt, settings.refine, settings.use_views, settings.views = "blue", False, True, 6
    tools.canvas = canvas = bpy.data.images.new("Theirs", 4, 4)
    before = scenes.artists_data(cube)

    bpy.ops.gesso.paint_mask()
    scheduler.jobs[-1].result()
    assert (cube.mode, tools.canvas, cube.data.uv_layers.active.name) == ("TEXTURE_PAINT", masks.of(cube), "Gesso Mask")
    with pytest.raises(RuntimeError, match="has not been painted"):
        bpy.ops.gesso.generate()
    bpy.ops.gesso.paint_mask()
    brush(cube, cube.data.polygons[5])
    bpy.ops.gesso.generate()
    scheduler.jobs[-1].result()
    assert (cube.mode, tools.mode, tools.canvas, scenes.artists_data(cube)) == ("OBJECT", "MATERIAL", canvas, before)
    positions, colours = scenes.surface_colours(cube)
    assert np.median(colours[positions[:, 2] > 0.999], 0).tolist() == near(BLUE)
    assert np.abs(colours[positions[:, 2] < 0.9] - RED).max() <= 2
    assert scenes.colour(neighbour) == near(RED)

    bpy.ops.gesso.paint_mask()  # and a file that is saved in the middle of it
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.object.mode_set(mode="EDIT")
    masking.put_back()
    bpy.ops.mesh.subdivide()
    bpy.ops.object.mode_set(mode="OBJECT")
    cube = bpy.data.objects["Cube"]
    assert (list(meshes.uv_maps(cube.data)), max(cube["gesso_mask"].pixels)) == (["UVMap", None], 1)
    with pytest.raises(gesso.GessoError, match="other faces than its mask"):
        paint(cube, mask=cube["gesso_mask"])


@pytest.mark.slow
def test_the_feather_sets_the_width_of_the_edge():
    paint(obj := wall(), "red")
    first, widths = gesso.takes(obj)[0], []
    for feather in (0, 0.5, 1):
        gesso.show_take(obj, first)
        repaint(obj, feather=feather)
        blue = texels(obj)[64, :, 2]
        widths.append(int(((blue > RED[2] + 3) & (blue < BLUE[2] - 3)).sum()))
    assert widths[0] <= 1 < widths[1] < 0.7 * widths[2]


@pytest.mark.parametrize("beneath", ["a flat colour", *(pytest.param(each, marks=pytest.mark.slow) for each in OTHERS)])
def test_fading_mixes_with_what_was_beneath_and_can_be_taken_back(tmp_path, beneath):
    image = noise_image(tmp_path / "own.png")
    if beneath == "a float image":
        (image := bpy.data.images.new("Own", 64, 64, float_buffer=True)).generated_color = 0.9, 0.2, 0.1, 1
    obj = wall(textured("Own", image) if "image" in beneath else materials.new_material("Flat"))
    if beneath == "a take":
        paint(obj, "red")
    old = np.uint8([231, 231, 231, 255]) if beneath == "a flat colour" else texels(obj)
    take = repaint(obj)
    full, count = texels(obj), len(bpy.data.images)
    for opacity in (0.25, 0, 0.5, 1):
        gesso.fade_take(obj, take, opacity)
        expected = old + opacity * (full.astype(float) - old)
        assert np.abs(texels(obj) - expected).max() <= (0.51 if full.dtype == np.uint8 else 1e-3)
        assert len(bpy.data.images) == count + (opacity < 1)
    gesso.fade_take(obj, take, 0.5)
    gesso.delete_take(obj, *gesso.takes(obj))
    assert not [each for each in bpy.data.images if "gesso_recipe" in each]


@pytest.mark.slow
def test_each_tile_is_faded_and_a_duplicate_is_not():
    transform_uvs(cube := add(), hero.two_tiles)
    paint(cube, "red")
    take = repaint(cube)
    bpy.context.scene.collection.objects.link(twin := cube.copy())
    gesso.fade_take(cube, take, 0)
    assert np.abs(scenes.surface_colours(cube)[1] - RED).max() <= 2
    assert scenes.surface_colours(twin)[1][:, 2].max() == near(BLUE[2])


@pytest.mark.usefixtures("registered")
@pytest.mark.slow
def test_the_slider_fades_a_finished_draft_into_what_lay_under_the_draft():
    paint(obj := wall(), "red")
    old = texels(obj)
    repaint(obj, takes=1)
    gesso.finish(obj)
    bpy.context.window_manager.gesso_fade = 0
    fade_slider.settle()
    assert (bpy.context.window_manager.gesso_fade, (texels(obj) == old).all()) == (0, True)


def test_what_cannot_be_faded_is_refused():
    (whole,) = paint(obj := wall(), "red").takes
    take = repaint(obj)
    gesso.fade_take(obj, take, 0.5)
    (image := materials.colour_source(obj.active_material)[0]).pixels[0] = 1
    for target, opacity, cause in ((whole, 0.5, "Only a repaint"), (take, 2, "from 0 to 1"), (take, 1, "have painted")):
        with pytest.raises(gesso.GessoError, match=cause):
            gesso.fade_take(obj, target, opacity)
    assert pixels.read_tiles(image)[0].pixels[0, 0, 0] == 255
