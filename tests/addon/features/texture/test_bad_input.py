"""Each gives one clear message, and the scene is as it was."""

from contextlib import contextmanager

import bpy
import psutil
import pytest

import gesso
from gesso.jobs import scheduler
from tests.support.scenes import (
    RED,
    add,
    colour,
    near,
    noise_image,
    paint,
    select_faces,
    shader,
    state,
    textured,
    transform_uvs,
)
from tests.support.waiting import until


@contextmanager
def refused(message):
    before = state()
    with pytest.raises(gesso.GessoError, match=message) as raised:
        yield
    assert "\n" not in str(raised.value)
    assert state() == before


def test_no_selection():
    bpy.ops.object.camera_add()
    for nothing in ([], None, bpy.context.selected_objects):
        with refused("No mesh is selected"):
            paint(nothing)


def test_something_that_is_no_object():
    cube = add()
    with refused("works on objects, not a str"):
        paint("Cube")
    with refused("works on objects, not a Mesh"):
        paint(cube.data)


def test_an_empty_mesh_is_refused_alone_and_skipped_among_others():
    empty = add(name="Hollow")
    empty.data.clear_geometry()
    with refused('There are no faces to paint in "Hollow"'):
        paint(empty)
    assert 'no faces in "Hollow"' in paint([empty, add()]).notes[-1]


@pytest.mark.parametrize("has_uvs", [True, False])
def test_a_mesh_scaled_to_nothing(has_uvs):
    cube = add(calc_uvs=has_uvs)
    cube.scale = (0, 0, 0)
    with refused("no area"):
        paint(cube)


def test_nan_coordinates():
    cube = add()
    cube.data.vertices[0].co.x = float("nan")
    with refused('"Cube" has coordinates that are NaN'):
        paint(cube)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prompt": "  "}, "The prompt is empty"),
        ({"size": 10**6}, "Size must be a whole number from 64 to 8192"),
        ({"model": "sdxl"}, "Stable Diffusion XL is not installed"),
    ],
)
def test_bad_options(options, message):
    cube = add()
    with refused(message):
        paint(cube, **options)


def test_sculpt_mode():
    cube = add()
    bpy.ops.object.mode_set(mode="SCULPT")
    with pytest.raises(gesso.GessoError, match="works in Object Mode and a mesh"):
        paint(cube)
    assert cube.mode == "SCULPT"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"faces": "selected"}, "is empty: no face is selected"),
        ({"group": "Lock"}, 'is empty: the vertex group "Lock" has no weight'),
        ({"group": "Hinge"}, 'has a vertex group named "Hinge"'),
        ({"mask": "Black"}, 'is empty: the mask "Black" is black'),
        ({"mask": "absent.png"}, "no image, colour attribute or file named"),
        ({"prompts": {"Cuve": "red"}}, 'prompt for "Cuve".*Did you mean "Cube"'),
        ({"reference": "absent.png"}, "There is no reference picture at"),
        ({"reference": __file__}, "Starter cannot follow a reference picture"),
        ({"pbr": True}, "Marigold IID is not installed"),
        ({"style": "baroque"}, "Style must be one of none, photo"),
        ({"recipe": {"prompt": "red"}}, "not one of Gesso's recipes"),
        ({"recipe": {"format": 2, "kind": "texture", "options": {}}}, "is of format 2"),
    ],
)
def test_bad_direction_is_refused_before_the_backend_hears_of_it(monkeypatch, options, message):
    monkeypatch.setattr(scheduler.backend, "submit", None)
    (cube := add()).vertex_groups.new(name="Lock")
    select_faces(cube, lambda _: False)
    bpy.data.images.new("Black", 4, 4)
    with refused(message):
        paint(cube, **options)


def test_a_start_from_colours_that_cannot_be_read(tmp_path):
    cube = add(material=(material := textured("Wood", noise_image(tmp_path / "wood.png"))))
    (tmp_path / "wood.png").unlink()
    with refused('The file of the image "wood.png" is missing'):
        paint(cube, strength=0.5)
    tree = material.node_tree
    tree.links.new(tree.nodes.new("ShaderNodeTexNoise").outputs[1], shader(material).inputs["Base Color"])
    with refused('The colour of "Wood" is computed by nodes'):
        paint(cube, strength=0.5)


def test_a_modifier_that_discards_uvs():
    cube = add()
    cube.modifiers.new("Remesh", "REMESH")
    with refused('The modifiers of "Cube" make faces that have no UVs'):
        paint(cube)


def test_a_boolean_whose_cutter_has_no_uvs():
    cube, cutter = add(), add(name="Cutter", calc_uvs=False, location=(1, 1, 1))
    cube.modifiers.new("Boolean", "BOOLEAN").object = cutter
    with refused('The modifiers of "Cube" make faces that have no UVs'):
        paint(cube)


def test_no_room_for_another_uv_map():
    transform_uvs(cube := add(), lambda uvs: uvs * 0)
    for _ in range(7):
        cube.data.uv_layers.new()
    with refused("has the 8 that Blender allows"):
        paint(cube)


def test_library_data(tmp_path):
    bpy.data.libraries.write(str(tmp_path / "library.blend"), {add(name="Prop")})
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, linked):
        linked.objects = ["Prop"]
    with refused("linked from a library"):
        paint(linked.objects)


def test_cancelling():
    cube = add(calc_uvs=False)
    with refused("cancelled"):
        job = paint(cube, "endless", steps=150, wait=False)
        until(lambda: job.progress > 0)
        job.cancel()
        job.result()


def test_a_killed_backend_fails_its_job_and_is_restarted_for_the_next():
    cube = add(calc_uvs=False)
    with refused("The backend (was killed|crashed)"):
        job = paint(cube, "endless", steps=150, wait=False)
        until(lambda: job.progress > 0)
        psutil.Process(scheduler.backend.process.pid).kill()
        job.result()
    paint(cube)
    assert colour(cube) == near(RED)
