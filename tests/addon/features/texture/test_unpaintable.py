"""What a job could not paint, it refuses early or names."""

import bpy
import numpy as np
import pytest

import gesso
from tests.addon.features.mesh.test_mesh import generate
from tests.support import scenes
from tests.support.scenes import RED, add, colour, near, paint, select_faces


@pytest.mark.parametrize("wall", [0.2, 0.002])
def test_the_inside_of_a_closed_room_is_repainted_from_within(wall):
    room, inside = add(size=4), add(size=4 - 2 * wall)
    inside.data.flip_normals()
    select_faces(room, lambda _: False)
    paint([room, inside], faces="selected", refine=True, views=None)
    assert (colour(inside), room.active_material) == (near(RED), None)


def test_a_region_that_is_buried_in_its_own_part_is_refused_before_any_painting():
    add(size=1)
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.primitive_cube_add(size=0.5)
    with pytest.raises(gesso.GessoError, match="No view reaches the region"):
        paint(bpy.context.object, "bug", faces="selected", refine=True)  # which prompt would break the image model


def test_a_part_that_no_view_reaches_is_named():
    notes = paint([add(name="Room", size=4), add("monkey", name="Statue")], prompts={"Statue": "blue"}).notes
    assert notes[1].startswith('No view reached "Statue", so the colours there are borrowed')


def test_a_card_that_is_edge_on_to_the_only_view_is_refused():
    with pytest.raises(gesso.GessoError, match="No view shows the surface"):
        paint(add("plane", rotation=(0, np.pi / 2, 0)), "bug", views=1)


@pytest.mark.parametrize("refine", [False, True])
def test_a_cable_is_painted(refine):
    result = paint(cable := add("cylinder", radius=0.005, depth=10, vertices=8), refine=refine)
    assert np.abs(scenes.surface_colours(cable)[1] - RED).max() < 12
    assert result.notes[0].startswith("100% of the surface was seen")


def test_curves_and_text_that_are_skipped_are_named():
    cube = add()
    bpy.ops.curve.primitive_bezier_circle_add()
    bpy.context.object.name = "Rope"
    bpy.ops.object.text_add()
    bpy.ops.object.light_add()
    everything, said = bpy.context.scene.collection, '"Rope" and "Text" were skipped, being no meshes.'
    assert paint(everything).notes[-1].startswith(said)
    assert gesso.splats(source=everything, count=1000, iterations=0).notes[0].startswith(said)
    assert colour(cube) == near(RED)
    with pytest.raises(gesso.GessoError, match=r'No mesh is selected\. "Text" was skipped'):
        paint(bpy.data.objects["Text"])


def test_lods_and_the_collider_are_hidden_in_every_view_layer_also_after_a_reload(tmp_path, encoders):
    bpy.context.scene.view_layers.new("Other")
    names = [obj.name for obj in generate(lods=2, collider=True).objects]
    for _ in range(2):
        for layer in bpy.context.scene.view_layers:
            assert [bpy.data.objects[name].visible_get(view_layer=layer) for name in names] == [True] + 3 * [False]
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
