"""Production layouts, painted in place. The artist's asset stays as it was."""

import bpy
import numpy as np
import pytest

import gesso
from gesso.scene.shading import materials
from tests.support import files, hero, scenes
from tests.support.oracle import colour_of
from tests.support.scenes import BLUE, RED, add, colour, near, paint, shader, state, transform_uvs
from tests.support.waiting import until


def settings():
    scene = bpy.context.scene
    rigs = [(obj.data.pose_position, obj.pose.bones[0].matrix_basis.copy()) for obj in scene.objects if obj.pose]
    keys = [(key.mute, key.value) for each in bpy.data.shape_keys for key in each.key_blocks]
    return (
        scene.render.engine,
        scene.view_settings.view_transform,
        scene.frame_current,
        bpy.data.cameras.keys(),
        rigs,
        keys,
    )


class TestFaultC:
    def test_success_changes_nothing_of_the_artists_and_one_undo_restores_the_materials(self):
        bpy.ops.ed.undo_push()
        prop, twin, neighbour = hero.fault_c()
        paint(neighbour, "blue")
        before, scene = state(), settings()
        result = paint([prop, twin])
        assert (state()["data"], settings()) == (before["data"], scene)
        assert (colour(prop), colour(twin), colour(neighbour)) == (near(RED), near(RED), near(BLUE))
        assert [[tile.number for tile in image.tiles] for image in result.images] == [[1001], [1001, 1002], [1002]]
        bpy.ops.ed.undo()
        assert state() == before

    def test_cancel_and_failure_leave_no_trace(self):
        prop, *_ = hero.fault_c()
        before = state(), settings()
        job = paint(prop, "endless", steps=150, wait=False)
        until(lambda: job.progress > 0)
        job.cancel()
        with pytest.raises(gesso.GessoError, match="NaN"):
            paint(prop, "nan")
        assert (state(), settings()) == before


@pytest.mark.parametrize("suffix", [".blend", ".usdc", ".glb"])
def test_a_two_tile_cube_gets_one_tiled_image_that_survives_saving(tmp_path, suffix):
    transform_uvs(cube := add(), hero.two_tiles)
    (image,) = paint(cube, "position").images
    assert (image.source, [tile.number for tile in image.tiles], len(cube.data.uv_layers)) == ("TILED", [1001, 1002], 1)
    files.write(tmp_path / f"cube{suffix}")
    (back,) = files.read(tmp_path / f"cube{suffix}")
    points, colours = scenes.surface_colours(back)
    assert np.quantile(np.abs(colours - 255 * colour_of(points)), 0.99) < 6


def test_islands_moved_by_a_square_under_a_plain_image_are_not_udim():
    cube = add(material=scenes.textured("Wood", bpy.data.images.new("Plain", 4, 4)))
    transform_uvs(cube, hero.two_tiles)
    assert paint(cube).images[0].source == "FILE"
    assert colour(cube) == near(RED)


def test_stacked_faces_stay_stacked_with_one_faces_paint_unless_a_new_map_is_asked_for():
    transform_uvs(cube := add(), lambda uvs: np.tile([[0, 0], [1, 0], [1, 1], [0, 1]], (6, 1)))
    result = paint(cube, "position")
    assert 'The UVs of "Cube" are mirrored or stacked, so the copies share their paint.' in result.notes
    assert len(cube.data.uv_layers) == 1
    texels = scenes.pixels(result.images[0]).reshape(-1, 3)
    assert np.abs(texels - 255 * colour_of(0)).min(0).max() > 95, "a channel is that of one face, not of a mix"

    for _ in range(2):
        paint(cube, "position", uv="new", size=256)
    points, colours = scenes.surface_colours(cube)
    assert np.quantile(np.abs(colours - 255 * colour_of(points)), 0.99) < 6
    assert cube.data.uv_layers.keys() == ["UVMap", "Gesso"]


def test_unlike_meshes_that_each_fill_the_square_are_not_taken_for_copies():
    shared = materials.new_material("Shared")
    both = [add(material=shared), add("uv_sphere", material=shared, location=(3, 0, 0))]
    assert 'The UVs of "Cube" and "Sphere" overlap' in paint(both).notes[1]


@pytest.mark.parametrize(
    ("angle", "pose", "said"), [(-1.5, "auto", "current"), (0.001, "auto", "rest"), (-1.5, "rest", "rest")]
)
def test_the_pose_that_hides_less_is_painted(angle, pose, said):
    chest = hero.chest(bpy.data.images.new("Sculpt", 4, 4))
    chest.modifiers["Armature"].object.pose.bones[0].rotation_euler.x = angle
    assert any(f"painted in the {said} pose" in note for note in paint(chest, pose=pose).notes)


def test_edit_mode_is_read_as_it_stands_and_kept():
    cube, bystander = add(calc_uvs=False), add(name="Bystander", location=(3, 0, 0))
    bystander.select_set(False)
    cube.select_set(True)
    bpy.context.view_layer.objects.active = cube
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.subdivide()
    bystander.select_set(True)
    paint(cube)
    assert (cube.mode, bystander.mode, bystander.select_get()) == ("EDIT", "OBJECT", True)
    bpy.ops.object.mode_set(mode="OBJECT")
    assert (len(cube.data.polygons), colour(cube)) == (24, near(RED))


def test_collection_instances_paint_their_sources_where_they_stand():
    empties = []
    for x in (0, 5):
        source, collection = add(name=f"Source {x}", size=1 + x / 5), bpy.data.collections.new("Kit")
        collection.objects.link(source)
        bpy.context.scene.collection.objects.unlink(source)
        bpy.ops.object.collection_instance_add(collection=collection.name, location=(x, x, x))
        empties.append(bpy.context.object)
    result = paint(empties)
    assert result.notes[0].startswith("100% of the surface was seen"), "at their own origin, one would hide the other"
    assert [colour(obj) for obj in result.objects] == [near(RED)] * 2


@pytest.mark.parametrize("on_ground", [False, True])
def test_geometry_nodes_instances(on_ground):
    rock, ground = add(name="Rock", location=(9, 0, 0)), add("plane", name="Ground", size=8)
    bpy.ops.node.new_geometry_nodes_modifier()
    tree = ground.modifiers[0].node_group
    start, end = (next(node for node in tree.nodes if node.type == kind) for kind in ("GROUP_INPUT", "GROUP_OUTPUT"))
    info, scatter, join = (
        tree.nodes.new(f"GeometryNode{kind}") for kind in ("ObjectInfo", "InstanceOnPoints", "JoinGeometry")
    )
    info.inputs["Object"].default_value, info.inputs["As Instance"].default_value = rock, True
    links = [(start.outputs[0], scatter.inputs[0]), (info.outputs["Geometry"], scatter.inputs["Instance"])]
    links += [(scatter.outputs[0], join.inputs[0]), (join.outputs[0], end.inputs[0])]
    for link in links + [(start.outputs[0], join.inputs[0])] * on_ground:
        tree.links.new(*link)
    result = paint(ground)
    assert result.objects == [ground if on_ground else rock]
    assert ('The instances on "Ground" were left out' in result.notes[-1]) == on_ground


def test_a_local_object_with_a_librarys_mesh_is_painted_through_its_own_slot(tmp_path):
    meshes_made = {add(material=materials.new_material("Theirs"), calc_uvs=has_uvs).data for has_uvs in (True, False)}
    bpy.data.libraries.write(str(tmp_path / "kit.blend"), meshes_made)
    scenes.reset()
    with bpy.data.libraries.load(str(tmp_path / "kit.blend"), link=True) as (_, linked):
        linked.meshes = ["Cube", "Cube.001"]
    mapped, bare = (bpy.data.objects.new("Local", mesh) for mesh in linked.meshes)
    paint(mapped)
    assert (colour(mapped), mapped.material_slots[0].link, mapped.active_material.library) == (
        near(RED),
        "OBJECT",
        None,
    )
    with pytest.raises(gesso.GessoError, match="linked from a library, and needs a new UV map"):
        paint(bare)


def test_the_artists_normal_alpha_and_emission_stay_connected(marigold):
    material = scenes.textured("Lamp", bpy.data.images.new("Own", 4, 4))
    own, inputs = materials.colour_node(material), shader(material).inputs
    for name in ("Normal", "Alpha", "Emission Color"):
        material.node_tree.links.new(own.outputs["Color"], inputs[name])
    notes = paint(add(material=material), pbr=True, normal_map=True).notes
    assert [inputs[name].links[0].from_node for name in ("Normal", "Alpha", "Emission Color")] == [own] * 3
    assert notes[-1] == 'The normal map of "Lamp" is your own, so Gesso\'s was not connected.'


def test_density_gives_each_texture_its_size():
    small, large = add(size=0.25), add(name="Large", size=1, location=(1, 0, 0))  # whose squares span 1 and 4 metres
    assert [image.size[0] for image in paint([small, large], density=128).images] == [128, 512]
    bpy.context.scene.unit_settings.scale_length = 2
    assert paint(small, density=128).images[0].size[0] == 256


def test_each_material_and_object_takes_its_own_prompt():
    cube, ball = add(material=materials.new_material("Wood")), add("uv_sphere", location=(3, 2, 2))
    cube.data.materials.append(materials.new_material("Iron"))
    cube.data.polygons[5].material_index = 1  # the top
    paint([cube, ball], "grey", prompts={cube: "red", "Iron": "blue"})
    points, colours = scenes.surface_colours(cube)
    medians = [tuple(np.median(colours[(points[:, 2] > 0.999) == top], axis=0)) for top in (False, True)]
    assert (medians, colour(ball)) == ([near(RED), near(BLUE)], near((128, 128, 128)))
    with pytest.raises(gesso.GessoError, match='"Wood" has no prompt'):
        paint(cube, "", prompts={"Iron": "blue"})
