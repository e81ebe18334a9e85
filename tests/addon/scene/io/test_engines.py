"""What an export for each engine holds, according to other readers, and how it looks when it is opened again."""

import bpy
import numpy as np
import pytest
from PIL import Image
from scipy.spatial import KDTree

from gesso.scene.geometry import evaluation, meshes
from gesso.scene.io import files
from gesso.scene.io.engines import parts, writing
from gesso.scene.io.outputs import Outputs
from gesso.scene.shading import materials, node_editing
from tests.support import engines, hero, readers, scenes
from tests.support.engines import crate, noise
from tests.support.made_assets import meshes as made_meshes
from tests.support.readers import needs_node

AT_REST = [0, 0, 0, 0, 0, 0, 1, 1, 1, 1]  # a translation, a quaternion and a scale


def exported(folder, preset, name="Crate", objects=None, **options):
    """In this process, which spoils the scene."""
    with Outputs() as outputs:
        path = folder / (name + engines.SUFFIXES[preset])
        return writing.add_to(outputs, path, preset, objects or parts.in_scene(), **options)


def points(objects):
    bpy.context.view_layer.update()
    return np.concatenate([evaluation.read_evaluated(obj).positions for obj in objects if obj.type == "MESH"])


def assert_same_points(first, second):
    assert max(KDTree(first).query(second)[0].max(), KDTree(second).query(first)[0].max()) < 2e-3


def assert_looks_the_same(folder, preset, inside=False):
    cameras = engines.cameras_around(parts.in_scene(), inside)
    before = engines.render(cameras)
    result = exported(folder, preset, keep_position=True)
    engines.opened(result.files[0], preset)
    assert before[..., :3].std() > 10
    assert engines.psnr(before, engines.render(cameras)) > 30
    return result


def test_unreal_gets_centimetres_a_lod_group_and_a_collider_that_is_named_after_the_finest_level(tmp_path):
    result = exported(tmp_path, "unreal", "SM_Crate", crate())
    assert [file.name for file in result.files] == ["SM_Crate.fbx", "T_Crate_BC.png"]
    found = readers.fbx_nodes(result.files[0])
    nodes = found["nodes"]
    assert (found["metres"], found["up"], found["textures"]) == (0.01, "Z", ["SM_Crate_textures/T_Crate_BC.png"])
    assert (nodes["Crate"]["is_lod_group"], nodes["Crate"]["children"]) == (True, [f"Crate_LOD{n}" for n in range(3)])
    assert nodes.keys() - {"Crate", *nodes["Crate"]["children"]} == {"UCX_Crate_LOD0_00"}
    assert [node["transform"] for node in nodes.values()] == [AT_REST] * 5
    assert nodes["Crate_LOD0"]["top"] == [100, 100, 100]


def test_unity_gets_metres_with_y_up_levels_by_name_and_a_collider_that_is_not_drawn(tmp_path):
    objects = crate(scale=(1, 1, 3))
    found = readers.fbx_nodes(exported(tmp_path, "unity", objects=objects).files[0])
    nodes = found["nodes"]
    assert (found["metres"], found["up"], nodes["Crate_LOD0"]["top"]) == (1, "Y", [1, 3, 1])
    assert [node["transform"] for node in nodes.values()] == [AT_REST] * 5
    assert {name: node["visible"] for name, node in nodes.items() if node["top"]} == {
        **{f"Crate_LOD{number}": True for number in range(3)},
        "Crate_Collider": False,
    }


@needs_node
def test_gltf_draws_only_the_mesh_and_refers_to_its_levels(tmp_path):
    tree = readers.valid_gltf(exported(tmp_path, "gltf", objects=crate()).files[0])
    names, (main,) = [node["name"] for node in tree["nodes"]], (tree["nodes"][n] for n in tree["scenes"][0]["nodes"])
    assert main.keys() == {"name", "mesh", "extensions"}
    assert [names[number] for number in main["extensions"]["MSFT_lod"]["ids"]] == ["Crate_LOD1", "Crate_LOD2"]
    assert ("Crate_collider" in names, [image["name"] for image in tree["images"]]) == (True, ["Crate_baseColor"])


@needs_node
def test_godot_gets_a_collider_by_its_suffix_and_makes_its_own_levels(tmp_path):
    result = exported(tmp_path, "godot", objects=crate())
    assert {node["name"] for node in readers.valid_gltf(result.files[0])["nodes"]} == {"Crate", "Crate_00-convcolonly"}
    assert "Godot makes levels of detail" in result.notes[0]


@pytest.mark.parametrize(
    ("preset", "build"),
    [("gltf", engines.udim_prop), ("unity", engines.udim_prop), ("godot", engines.room), ("unreal", engines.room)],
)
def test_painted_assets_look_the_same(tmp_path, preset, build):
    scenes.paint(build(), "stripes", size=64, views=2, normal_map=True, detail=0)
    assert_looks_the_same(tmp_path, preset, inside=build is engines.room)


@pytest.mark.parametrize("preset", ["gltf", "unreal"])
def test_mapping_nodes_adjustments_procedural_textures_and_other_shaders_arrive(tmp_path, preset):
    def insert(material, kind, into, output=0, **values):
        """Between an input and what fed it."""
        tree, node = material.node_tree, material.node_tree.nodes.new(f"ShaderNode{kind}")
        for link in into.links:
            tree.links.new(link.from_socket, node.inputs["Color"])
        for name, value in values.items():
            node.inputs[name].default_value = value
        tree.links.new(node.outputs[output], into)
        return node

    tiled, checked, diffuse = noise("Tiled", 32), materials.new_material("Checked"), materials.new_material("Diffuse")
    mapping = insert(tiled, "Mapping", materials.colour_node(tiled).inputs["Vector"], Scale=(1.5, 0.5, 1))
    insert(tiled, "TexCoord", mapping.inputs["Vector"], "UV")
    insert(tiled, "Invert", scenes.shader(tiled).inputs["Base Color"], Fac=0.9)
    engines.add_ripples(checked)
    insert(checked, "TexGradient", scenes.shader(checked).inputs["Base Color"])
    insert(checked, "TexGradient", scenes.shader(checked).inputs["Roughness"])
    output = diffuse.node_tree.get_output_node("ALL").inputs["Surface"]
    diffuse.node_tree.links.remove(output.links[0])
    insert(diffuse, "BsdfDiffuse", output, Color=(0.1, 0.6, 0.2, 1))
    for number, material in enumerate((tiled, checked, diffuse)):
        scenes.add(material=material, location=(2.5 * number, 0, 0))
    notes = " ".join(assert_looks_the_same(tmp_path, preset).notes)
    assert ('"Tiled" and "Checked"' in notes or '"Checked" and "Tiled"' in notes, "left out" in notes) == (True, False)


@pytest.mark.parametrize("preset", ["gltf", "unreal"])
def test_cut_outs_and_a_rigged_mesh_that_two_objects_share_arrive(tmp_path, preset):
    made_meshes.netting()
    assert_looks_the_same(tmp_path, preset)
    scenes.reset()
    hero.fault_c()
    bpy.data.armatures[0].pose_position = "REST"
    assert_looks_the_same(tmp_path, preset)


@pytest.mark.parametrize(("repeats", "size"), [(1, 64), (3, 64), (9, 256)])
def test_a_map_that_tiles_is_baked_large_enough_to_stay_sharp(tmp_path, repeats, size):
    scenes.add("plane", material=(material := noise("Any", 64)))
    engines.add_ripples(material)  # of 32 pixels
    tree = material.node_tree
    uvs, mapping = tree.nodes.new("ShaderNodeTexCoord"), tree.nodes.new("ShaderNodeMapping")
    mapping.inputs["Scale"].default_value = repeats, -repeats, 1
    tree.links.new(uvs.outputs["UV"], mapping.inputs[0])
    tree.links.new(mapping.outputs[0], tree.nodes["Normal Map"].inputs["Color"].links[0].from_node.inputs[0])
    sizes = {file.stem: Image.open(file).width for file in exported(tmp_path, "unity").files[1:]}
    assert (sizes["Crate_BaseMap"], sizes["Crate_Normal"]) == (64, size)


@needs_node
@pytest.mark.parametrize("is_stacked", [False, True])
def test_occlusion_stays_on_its_own_uvs_where_the_colours_are_stacked(tmp_path, is_stacked):
    obj = scenes.add("plane", material=(material := noise("Any")))
    tree = material.node_tree
    meshes.add_uv_map(obj.data, "Lightmap", meshes.uv_maps(obj.data)[None] / 2)
    group, texture, uvs = (tree.nodes.new(f"ShaderNode{kind}") for kind in ("Group", "TexImage", "UVMap"))
    group.node_tree, texture.image = node_editing._gltf_group(), materials.colour_node(noise("Shade")).image
    uvs.uv_map = "Lightmap"
    tree.links.new(uvs.outputs[0], texture.inputs[0])
    tree.links.new(texture.outputs[0], group.inputs[0])
    obj.modifiers.new("Array", "ARRAY").count = 1 + is_stacked
    (written,) = readers.valid_gltf(exported(tmp_path, "gltf").files[0])["materials"]
    assert written["occlusionTexture"].get("texCoord", 0) == is_stacked


def test_unreals_normals_point_down_and_unitys_mask_holds_smoothness(tmp_path):
    for preset in ("unreal", "unity"):
        scenes.reset()
        engines.add_ripples(material := made_meshes._material("Any", np.full((4, 4, 3), 0.2)))
        rough = materials.colour_node(material)
        rough.image.colorspace_settings.is_data = True
        material.node_tree.links.new(rough.outputs["Color"], scenes.shader(material).inputs["Roughness"])
        scenes.shader(material).inputs["Metallic"].default_value = 1
        scenes.add(material=material)
        exported(tmp_path / preset, preset)
    maps = {file.stem: np.array(Image.open(file), int) for file in tmp_path.glob("*/*/*.png")}
    assert (maps["T_Crate_ORM"][0, 0].tolist(), maps["Crate_MaskMap"][0, 0].tolist()) == (
        [255, 51, 255],
        [255, 255, 255, 204],
    )
    assert maps["Crate_Normal"][8, 0, 1] > 160
    assert np.array_equal(maps["T_Crate_N"][..., 1], 255 - maps["Crate_Normal"][..., 1])


@pytest.mark.parametrize("preset", ["gltf", "unreal", "unity"])
@pytest.mark.parametrize("unit", [1, 0.01])
def test_a_rig_is_at_rest_and_plays_each_of_its_clips_as_before(tmp_path, preset, unit):
    def posed(rig, clip, frame):
        data, objects = rig.animation_data_create(), [obj for obj in parts.in_scene() if obj.type == "MESH"]
        for bone in rig.pose.bones:
            bone.matrix_basis.identity()
        data.action = clip and bpy.data.actions[clip]
        if clip:
            data.action_slot = data.action.slots[0]
        bpy.context.scene.frame_set(frame)
        return points(objects) * bpy.context.scene.unit_settings.scale_length

    made_meshes.puppet()
    rig, bpy.context.scene.unit_settings.scale_length = bpy.data.objects["Armature"], unit
    rig.rotation_euler.z, sword = 0.5, scenes.add("cone", "Sword", vertices=3, location=(1, 0, 0), rotation=(1, 2, 3))
    sword.parent, sword.parent_type, sword.parent_bone = rig, "BONE", "ArmLeft"
    bpy.context.scene.collection.objects.link(lod := bpy.data.objects["Puppet_ArmLeft"].copy())
    lod.name = "Puppet_ArmLeft_LOD1"
    rig.pose.bones["ArmLeft"].location = 0.1, 0.2, 0.3
    rig.pose.bones["ArmLeft"].keyframe_insert("location", frame=20)
    cases = [(None, 1), ("Salute", 20), ("Stride", 20)]
    before = [posed(rig, *case) / unit for case in cases]
    files.open_input(exported(tmp_path, preset, objects=[rig]).files[0])
    (rig,) = (obj for obj in bpy.data.objects if obj.type == "ARMATURE")
    made_meshes._select(rig)
    bpy.ops.object.mode_set(mode="EDIT")
    for bone in rig.data.edit_bones:
        bone.use_connect = False  # the FBX importer connects bones, and then their location counts for nothing
    bpy.ops.object.mode_set(mode="OBJECT")
    assert sorted(bpy.data.actions.keys()) == ["Salute", "Stride"]
    for (clip, frame), wanted in zip(cases, before, strict=True):
        frame = clip and round(bpy.data.actions[clip].frame_range[1])
        assert_same_points(posed(rig, clip, frame or 0) / unit, wanted)


@pytest.mark.parametrize("preset", ["unreal", "unity"])
def test_the_change_of_axes_keeps_any_hierarchy_and_its_motion(tmp_path, preset):
    random, parent = np.random.default_rng(0), None
    for number in range(3):
        obj = scenes.add("cone", f"Link{number}", vertices=3)
        obj.parent, parent = parent, obj
        for frame in (1, 5):
            obj.location, obj.rotation_euler, obj.scale = (
                random.normal(size=3),
                random.uniform(-1, 1, 3),
                [random.uniform(0.5, 2)] * 3,
            )
            obj.scale.y *= 1 + (number == 2)
            for path in ("location", "rotation_euler", "scale"):
                obj.keyframe_insert(path, frame=frame)
        obj.animation_data.action.name = "Swing"
    before = [bpy.context.scene.frame_set(frame) or points(parts.in_scene()) for frame in (1, 3, 5)]
    objects = files.open_input(exported(tmp_path, preset).files[0]).objects
    start = round(bpy.data.actions[0].frame_range[0])
    for frame, wanted in zip((0, 2, 4), before, strict=True):
        bpy.context.scene.frame_set(start + frame)
        assert_same_points(points(objects), wanted)


@pytest.mark.parametrize("preset", ["gltf", "unity"])
def test_shape_keys_and_weights_survive_modifiers_and_the_lightmap_stays_second(tmp_path, preset):
    prop = hero.chest(materials.colour_node(noise("Bumps")).image)
    prop.shape_key_add(name="Basis")
    (key := prop.shape_key_add(name="Dent")).data[0].co.z -= 0.3
    prop.modifiers["Armature"].object.data.pose_position, key.value = "REST", 1
    dented, key.value = points([prop]), 0
    scenes.paint(prop, uv="new", size=64, views=1)
    layout = np.unique(meshes.uv_maps(prop.data)["Gesso"].round(3), axis=0)
    (obj,) = files.open_input(exported(tmp_path, preset, objects=[prop], keep_position=True).files[0]).objects
    obj.data.shape_keys.key_blocks["Dent"].value = 1
    assert_same_points(points([obj]), dented)
    assert (obj.vertex_groups.keys()[:1], len(obj.data.uv_layers)) == (["Bone"], 3)
    first = meshes.uv_maps(obj.data)[obj.data.uv_layers[0].name]
    assert KDTree(first).query(layout)[0].max() < 0.03  # the bevel moves them a little
    assert preset == "gltf" or obj.data.uv_layers.keys() == ["Gesso", "Lightmap", "UVMap"]


@pytest.mark.parametrize("preset", ["gltf", "unreal"])
def test_instances_text_and_a_cutters_cut_arrive_as_meshes(tmp_path, preset):
    source, block = bpy.data.collections.new("Source"), scenes.add(name="Block", location=(0, 0, -3))
    source.objects.link(cone := scenes.add("cone", vertices=3, material=noise("Paint")))
    bpy.context.scene.collection.objects.unlink(cone)
    block.modifiers.new("Cut", "BOOLEAN").object = cutter = scenes.add(location=(1, 1, -2))
    cutter.hide_render = True
    wanted = [points([block])]
    for x in (3, 6):
        bpy.ops.object.collection_instance_add(collection="Source", location=(x, 0, 0))
        wanted.append(meshes.positions(cone.data) + np.array([x, 0, 0]))
    bpy.ops.object.text_add(location=(0, 5, 0))
    text = bpy.context.object.evaluated_get(bpy.context.evaluated_depsgraph_get())
    wanted.append(meshes.positions(text.to_mesh()) + np.array([0, 5, 0]))
    objects = files.open_input(exported(tmp_path, preset).files[0]).objects
    assert (len(objects), sum(bool(materials.colour_node(obj.active_material)) for obj in objects)) == (4, 2)
    assert_same_points(points(objects), np.concatenate(wanted))
