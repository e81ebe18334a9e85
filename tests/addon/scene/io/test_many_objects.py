"""The geometry that Gesso writes for many plain meshes, against what Blender's exporter writes for the same scene."""

import bpy
import numpy as np
import pytest

from gesso.scene.geometry import meshes
from gesso.scene.io.exporting import plain_meshes
from gesso.scene.shading import materials
from gesso_backend.core.gltf import Document
from tests.support import files, readers, scenes


def build(has_normal_map):
    red, blue = map(materials.new_material, ("Red", "Blue"))
    if has_normal_map:
        tree = red.node_tree
        texture, normal = tree.nodes.new("ShaderNodeTexImage"), tree.nodes.new("ShaderNodeNormalMap")
        texture.image = bpy.data.images.new("Bumps", 4, 4)
        tree.links.new(texture.outputs["Color"], normal.inputs["Color"])
        tree.links.new(normal.outputs["Normal"], materials.map_inputs(red, "normal")[0])
    kinds = {"Bare": "cube", "Two": "cube", "Second": "cube", "Smooth": "uv_sphere", "Ngons": "cylinder"}
    kinds |= dict.fromkeys(("Twice", "Cut", "Cutter", "Coloured"), "cube")
    made = {name: scenes.add(kind, name, location=(place, 1, 2)) for place, (name, kind) in enumerate(kinds.items())}
    for obj in made.values():
        obj.data.materials.clear()
        for material in {"Bare": (), "Twice": (red, None, red)}.get(obj.name, (red, blue)):
            obj.data.materials.append(material)
    for name, slots in {"Two": [0, 1] * 3, "Second": [1] * 6, "Twice": [0, 1, 2] * 2}.items():
        made[name].data.polygons.foreach_set("material_index", slots)
    made["Smooth"].data.shade_smooth()
    meshes.add_uv_map(made["Two"].data, "Lightmap", np.random.default_rng(0).random((24, 2), np.float32))
    made["Cut"].modifiers.new("Cut", "BOOLEAN").object = made["Cutter"]
    made["Coloured"].data.color_attributes.new("Tint", "FLOAT_COLOR", "POINT")
    bpy.context.scene.collection.objects.link(twin := made["Two"].copy())
    twin.parent, twin["own"] = made["Bare"], 3


def contents(path):
    """For each node, all that it says. A primitive's corners are in the order of its triangles."""
    tree, nodes = (document := Document.read(path)).json, {}
    for node in tree["nodes"]:
        mesh = tree["meshes"][node.pop("mesh")]
        primitives = [
            (
                tree["materials"][each["material"]]["name"] if "material" in each else None,
                {
                    name: document.accessor(index)[document.accessor(each["indices"]).ravel()]
                    for name, index in each["attributes"].items()
                },
            )
            for each in mesh["primitives"]
        ]
        nodes[node["name"]] = (node, mesh["name"], len(tree["meshes"])), primitives
    return nodes


@readers.needs_node
@pytest.mark.parametrize("has_normal_map", [False, True])
def test_it_is_what_the_exporter_would_write(tmp_path, monkeypatch, has_normal_map):
    build(has_normal_map)
    files.write(tmp_path / "theirs.glb")
    monkeypatch.setattr(plain_meshes, "FEWEST", 2)
    plain = {obj.name for obj in plain_meshes._plain_objects()}
    assert plain == {"Two", "Two.001", "Second", "Smooth", "Ngons", "Twice"}
    before = {obj: obj.data for obj in bpy.data.objects}, len(bpy.data.meshes)
    files.write(tmp_path / "ours.glb")
    assert ({obj: obj.data for obj in bpy.data.objects}, len(bpy.data.meshes)) == before
    readers.valid_gltf(tmp_path / "ours.glb")
    ours, theirs = contents(tmp_path / "ours.glb"), contents(tmp_path / "theirs.glb")
    assert ours.keys() == theirs.keys()
    for name, (facts, primitives) in theirs.items():
        assert ours[name][0] == facts
        for (material, attributes), (expected_material, expected) in zip(ours[name][1], primitives, strict=True):
            assert (material, attributes.keys()) == (expected_material, expected.keys())
            for key, values in attributes.items():
                np.testing.assert_allclose(values, expected[key], atol=2e-4, err_msg=f"{name} {key}")
