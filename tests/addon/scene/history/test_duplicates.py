"""Changing or deleting a take affects only the objects that are named."""

import bpy
import pytest
from mathutils import Matrix

import gesso
from gesso.features.mesh.objects import add_splats
from gesso.scene.geometry import meshes
from gesso.scene.shading import materials
from gesso.scene.splats import data as splat_data
from gesso_backend.features.splats.spec import SplatResult
from tests.addon.features.mesh.test_mesh import generate
from tests.support import splats
from tests.support.scenes import BLUE, RED, add, colour, near, paint, select_faces

pytestmark = pytest.mark.parametrize("linked", [False, True], ids=["duplicate", "linked duplicate"])


def duplicate(obj, linked):
    bpy.ops.object.select_all(action="DESELECT")
    obj.select_set(True)
    bpy.ops.object.duplicate(linked=linked)
    return bpy.context.selected_objects[0]


def shown(obj):
    return [take.shown for take in gesso.takes(obj)]


@pytest.mark.parametrize("changed", [0, 1], ids=["on the original", "on the copy"])
def test_paint_takes(linked, changed):
    cube = add()
    red, blue = (paint(cube, prompt).takes[0] for prompt in ("red", "blue"))
    pair = [cube, duplicate(cube, linked)]
    one, other = pair[changed], pair[1 - changed]
    gesso.show_take(one, blue)
    assert len(bpy.data.materials) == 1, "nothing changed, so nothing is copied"
    gesso.show_take(one, red)
    assert (colour(one), colour(other)) == (near(RED), near(BLUE))
    gesso.delete_take(one, red, blue)
    assert (shown(one), shown(other), colour(other)) == ([], [False, True], near(BLUE))
    assert (one.data == other.data, len(bpy.data.images)) == (linked, 2)
    gesso.delete_take(other, red)
    assert len(bpy.data.images) == 1


def test_objects_that_are_named_together_go_on_sharing(linked):
    (take,) = paint(cube := add()).takes
    both = [cube, duplicate(cube, linked)]
    gesso.delete_take(both, take)
    assert (len(bpy.data.materials), len(bpy.data.images), cube.material_slots[0].link) == (1, 0, "DATA")


def test_a_repaint_adds_no_take_to_a_duplicate(linked):
    cube = add(material=materials.new_material("Wood"))
    cube.data.materials.append(materials.new_material("Iron"))
    cube.data.polygons[5].material_index = 1
    paint(cube)
    twin = duplicate(cube, linked)
    select_faces(cube, lambda centre: centre.z > 0.9)
    paint(cube, "blue", faces="selected")
    assert (shown(cube), shown(twin)) == ([False, True], [True])


def test_mesh_takes(linked, encoders):
    result = generate(takes=2, lods=1)
    (obj, lod), (first, second) = result.objects, result.takes
    twin, own = duplicate(obj, linked), [obj.data, lod.data]
    paint(twin, "blue")
    gesso.show_take(twin, second)
    assert colour(twin) != near(BLUE), "the paint was for the other mesh"
    paint(twin, "blue")
    twin.data.vertices[0].co.z = 7
    gesso.show_take(twin, first)
    assert ([obj.data, lod.data], shown(obj), colour(twin)) == (own, [True, False], near(BLUE))

    (red,) = paint(obj).takes
    assert [colour(each) for each in (obj, lod, twin)] == [near(RED), near(RED), near(BLUE)]
    gesso.delete_take(obj, red)
    assert colour(lod) != near(RED)
    gesso.delete_take(twin, second)
    gesso.show_take(obj, second)
    assert (shown(obj), meshes.positions(obj.data).max() < 2) == ([False, True], True)
    assert colour(obj) != near(BLUE)


def test_splat_takes(linked):
    recipe = {"kind": "splats", "options": {"prompt": "clouds", "takes": 2}}
    clouds = [SplatResult(splats.random_splats(20, seed=seed), recipe, b"") for seed in (0, 1)]
    first, second = gesso.takes(obj := add_splats(clouds, Matrix(), None))
    twin, means = duplicate(obj, linked), splat_data.read(obj).means.tolist()
    gesso.delete_take(twin, first)
    assert (shown(obj), shown(twin), splat_data.read(obj).means.tolist()) == ([True, False], [True], means)
    gesso.show_take(obj, second)
    assert obj.data != twin.data
    assert splat_data.read(obj).means.tolist() == splat_data.read(twin).means.tolist() != means
