"""glTF files as other tools write them."""

import struct

import bpy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gesso.cli import main
from gesso.scene.geometry import meshes
from gesso.scene.io.exporting import corners, naming
from gesso.scene.shading import materials
from gesso_backend.core.gltf import Document
from tests.addon.scene.io.test_round_trips import assert_painted_by_position, paint
from tests.support import files, hero, readers, rich, scenes

pytestmark = readers.needs_node


def edited(path, change):
    change((document := Document.read(path)).json)
    document.write(path)
    return path


def solid_ktx2(rgba):
    """4 by 4 pixels of one colour: a header, one level, its data format descriptor, and one block of UASTC's mode 8."""
    block = (0x17 | int.from_bytes(bytes(rgba), "little") << 5).to_bytes(16, "little")
    descriptor = struct.pack(
        "<IIHH4B4B8BHBB4BII", 44, 0, 2, 40, 166, 1, 2, 0, 3, 3, 0, 0, 16, *[0] * 7, 0, 127, 0, *[0] * 5, 2**32 - 1
    )
    header = b"\xabKTX 20\xbb\r\n\x1a\n" + struct.pack(
        "<13I2Q3Q", 0, 1, 4, 4, 0, 0, 1, 1, 0, 104, 44, 0, 0, 0, 0, 160, 16, 16
    )
    return (header + descriptor).ljust(160, b"\0") + block


@pytest.mark.parametrize("tiling", [False, True], ids=["own UVs", "new UVs"])
def test_meshopt_stays_compressed_and_its_quantised_uvs_get_the_whole_texture(tmp_path, tiling):
    rich.build(tmp_path, tiling)
    source = readers.gltfpack(rich.save(tmp_path / "plain.glb"), tmp_path / "in.glb", "-cc")
    before, after = readers.valid_gltf(source), readers.valid_gltf(output := paint(source, tmp_path / "out.glb"))
    assert (after["extensionsRequired"], after["nodes"]) == (sorted(before["extensionsRequired"]), before["nodes"])
    assert_painted_by_position(files.read(output)[0])
    assert_painted_by_position(files.read(paint(source, tmp_path / "out.fbx"))[0])


@pytest.mark.parametrize("has_uvs", [True, False])
def test_draco_stays_unless_the_mesh_needs_uvs(tmp_path, has_uvs):
    scenes.add("uv_sphere", calc_uvs=has_uvs)
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "in.glb"), export_draco_mesh_compression_enable=True)
    if "extensionsRequired" not in readers.valid_gltf(tmp_path / "in.glb"):
        pytest.skip("this bpy module has no Draco")
    tree = readers.valid_gltf(output := paint(tmp_path / "in.glb", tmp_path / "out.glb"))
    assert ("extensionsRequired" in tree) == has_uvs
    assert_painted_by_position(files.read(output)[0])


def test_a_ktx2_texture_is_read_for_a_repaint_and_kept_as_another_map(tmp_path, capfd):
    scenes.add(material=materials.new_material("Scan"))
    document = Document.read(source := rich.save(tmp_path / "in.glb"))
    document.append(
        "images", {"bufferView": document.add_view(solid_ktx2((10, 200, 30, 255))), "mimeType": "image/ktx2"}
    )
    document.append("textures", {"extensions": {"KHR_texture_basisu": {"source": 0}}})
    document.json |= dict.fromkeys(("extensionsUsed", "extensionsRequired"), ("KHR_texture_basisu",))
    document.json["materials"][0] |= {
        "pbrMetallicRoughness": {"baseColorTexture": {"index": 0}},
        "occlusionTexture": {"index": 0},
    }
    document.write(source)
    assert scenes.colour(files.read(source)[0]) == (10, 200, 30)
    back = Document.read(output := paint(source, tmp_path / "out.gltf", prompt="red"))
    assert back.image(0) == solid_ktx2((10, 200, 30, 255))
    assert scenes.colour(files.read(output)[0]) == scenes.near(scenes.RED)

    document.stored[-1] = document.stored[-1][:150]
    document.write(source)
    assert main(["texture", str(source), "-o", str(output), "-p", "red"]) == 1
    assert "in.glb has a KTX2 texture that cannot be decoded" in capfd.readouterr().err


def test_only_the_material_and_its_picture_change(tmp_path):
    rich.build(tmp_path, tiling=False)

    def annotate(tree):
        tree["extras"], tree["materials"][0]["extras"] = [1, {"a": None}], {"surface": "wood"}
        tree["materials"][0]["pbrMetallicRoughness"]["baseColorFactor"] = [0.1, 0.2, 0.3, 0.5]

    before = Document.read(source := edited(rich.save(tmp_path / "in.glb"), annotate))
    after = Document.read(paint(source, tmp_path / "out.glb"))
    changed = {key for key in after.json if after.json[key] != before.json[key]}
    assert changed <= {"materials", "textures", "images", "samplers", "accessors", "bufferViews", "buffers"}
    assert [len(after.json[key]) - len(before.json[key]) for key in ("materials", "images", "accessors")] == [0, 0, 0]
    assert all(np.array_equal(before.components(n), after.components(n)) for n in range(len(after.json["accessors"])))
    (material,) = after.json["materials"]
    assert (material["extras"], material["pbrMetallicRoughness"]["baseColorFactor"]) == (
        {"surface": "wood"},
        [1, 1, 1, 0.5],
    )


def test_hidden_nodes_and_other_scenes_keep_the_material_that_they_shared(tmp_path):
    oak = scenes.textured("Oak", scenes.noise_image(tmp_path / "oak.png"))
    for x, name in enumerate("ABC"):
        scenes.add(name=name, material=oak, location=(3 * x, 0, 0))

    def hide(tree):
        tree["nodes"][1]["extensions"], tree["extensionsUsed"] = (
            {"KHR_node_visibility": {"visible": False}},
            ["KHR_node_visibility"],
        )
        tree["scenes"].append({"nodes": [tree["scenes"][0]["nodes"].pop()]})

    before = readers.valid_gltf(source := edited(rich.save(tmp_path / "in.glb"), hide))
    after = readers.valid_gltf(paint(source, tmp_path / "out.glb", prompt="red"))
    assert [mesh["primitives"][0]["material"] for mesh in after["meshes"]] == [1, 0, 0]
    assert (after["materials"][0], after["nodes"], after["scenes"]) == (
        before["materials"][0],
        before["nodes"],
        before["scenes"],
    )


def test_a_repaint_keeps_the_factor_and_the_placing_of_the_texture(tmp_path):
    scenes.add(material=scenes.textured("Oak", scenes.noise_image(tmp_path / "oak.png")))

    def tint(tree):
        tree["materials"][0]["pbrMetallicRoughness"]["baseColorFactor"] = [0.5, 0.5, 0.5, 1]
        tree["samplers"][0]["magFilter"] = 9728  # nearest, as in pixel art

    source = edited(rich.save(tmp_path / "in.glb"), tint)
    tree = readers.valid_gltf(paint(source, tmp_path / "out.glb", "--mask", tmp_path / "oak.png", prompt="red"))
    assert (tree["materials"][0]["pbrMetallicRoughness"]["baseColorFactor"], len(tree["images"])) == (
        [0.5, 0.5, 0.5, 1],
        1,
    )
    assert [each["magFilter"] for each in tree["samplers"]] == [9728]


def test_uvs_in_two_tiles_become_two_materials(tmp_path):
    scenes.transform_uvs(scenes.add(), hero.two_tiles)
    tree = readers.valid_gltf(output := paint(rich.save(tmp_path / "in.glb"), tmp_path / "out.glb"))
    assert len(tree["materials"]) == 2
    assert_painted_by_position(files.read(output)[0])


def test_strips_lines_and_faces_that_blender_drops_get_their_uvs(tmp_path):
    document = Document(
        {"asset": {"version": "2.0"}, "scene": 0, "scenes": [{"nodes": [0]}], "nodes": [{"mesh": 0}]}, [], tmp_path
    )
    points = document.add_accessor(np.array([[9, 9, 9], *([x, y, 0] for x in (-1, 0, 1) for y in (1, -1))], np.float32))
    parts = {1: [1, 2], 5: [1, 2, 3, 4], 4: [3, 3, 4, 3, 4, 5, 5, 4, 3, 5, 4, 6]}
    indices = {mode: document.add_accessor(np.array(each, np.uint16)[:, None], 34963) for mode, each in parts.items()}
    document.append(
        "meshes",
        {
            "primitives": [
                {"attributes": {"POSITION": points}, "mode": mode, "indices": each} for mode, each in indices.items()
            ]
        },
    )
    document.write(tmp_path / "in.glb")
    tree = readers.valid_gltf(output := paint(tmp_path / "in.glb", tmp_path / "out.glb"))
    assert [tree["accessors"][each["indices"]]["count"] for each in tree["meshes"][0]["primitives"]] == [2, 6, 12]
    assert_painted_by_position(files.read(output)[0])


@given(
    st.lists(
        st.lists(st.integers(0, 7), min_size=3, max_size=5, unique=True), min_size=1, max_size=8, unique_by=frozenset
    ),
    st.data(),
)
def test_corners_are_found_in_faces_that_were_dropped_from_or_turned(faces, data):
    kept = [face[:: data.draw(st.sampled_from([1, -1]))] for face in faces[data.draw(st.integers(0, len(faces) - 1)) :]]
    mesh = meshes.new_mesh("Faces", np.zeros((8, 3)), np.concatenate(kept), np.array([*map(len, kept)]))
    found = corners.matched(mesh, vertices := np.concatenate(faces), np.array([*map(len, faces)]))
    dropped = len(vertices) - len(mesh.loops)
    assert (found[:dropped].tolist(), sorted(found[dropped:])) == ([-1] * dropped, [*range(len(mesh.loops))])
    assert np.array_equal(meshes.corner_vertices(mesh)[found[dropped:]], vertices[dropped:])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (["Cube.001"], ["Mossy"]),
        (["Barrel", "Barrel_LOD1", "UCX_Barrel_00"], ["Mossy", "Mossy_LOD1", "UCX_Mossy_00"]),
        (["Lid", "Plank_01", "UCX_Lid", ""], ["Mossy_Lid", "Mossy_Plank_01", "UCX_Mossy_Lid", "Mossy_4"]),
    ],
)
def test_a_rows_name_leaves_what_engines_look_for(old, new):
    assert naming.renamed("Mossy", old) == new


def test_a_mesh_with_no_primitives_is_called_damaged(tmp_path, capfd):
    scenes.add()
    source = edited(rich.save(tmp_path / "in.glb"), lambda tree: tree["meshes"][0].pop("primitives"))
    assert main(["texture", str(source), "-o", str(tmp_path / "out.glb"), "-p", "red"]) == 1
    assert "in.glb could not be read, and may be damaged" in capfd.readouterr().err


def test_a_hidden_node_that_is_its_own_child_is_refused(tmp_path, capfd):
    scenes.add()
    cycle = {"children": [0], "extensions": {"KHR_node_visibility": {"visible": False}}}
    source = edited(rich.save(tmp_path / "in.glb"), lambda tree: tree["nodes"][0].update(cycle))
    assert main(["texture", str(source), "-o", str(tmp_path / "out.glb"), "-p", "red"]) == 1
    assert "in.glb" in capfd.readouterr().err
