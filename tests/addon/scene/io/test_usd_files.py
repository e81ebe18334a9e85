"""USD files as studios compose them, and FBX files that hide things."""

import bpy
import pytest

from gesso.scene.shading import materials
from tests.addon.scene.io.test_round_trips import assert_painted_by_position, paint
from tests.support import files, readers, rich, scenes

PANEL = """#usda 1.0
(defaultPrim = "Panel")
def Xform "Panel" {
    def Mesh "Faces" (prepend apiSchemas = ["MaterialBindingAPI"]) {
        uniform token orientation = "leftHanded"
        uniform token subdivisionScheme = "none"
        point3f[] points = [(-1, -1, 0), (0, -1, 0), (0, 1, 0), (-1, 1, 0), (1, -1, 0), (1, 1, 0)]
        int[] faceVertexCounts = [4, 4]
        int[] faceVertexIndices = [0, 3, 2, 1, 1, 2, 5, 4]
        rel material:binding = </Panel/Steel>
    }
    def Material "Steel" {
        token outputs:surface.connect = </Panel/Steel/Preview.outputs:surface>
        token outputs:mtlx:surface.connect = </Panel/Steel/Standard.outputs:out>
        def Shader "Preview" {
            uniform token info:id = "UsdPreviewSurface"
            float inputs:metallic = 0.75
            token outputs:surface
        }
        def Shader "Standard" {
            uniform token info:id = "ND_standard_surface_surfaceshader"
            token outputs:out
        }
    }
}
"""
SCENE = """#usda 1.0
(defaultPrim = "Set"; upAxis = "Z"; metersPerUnit = 1; customLayerData = {{string copyright = "Ours"}})
def Xform "Set" (kind = "assembly") {{
    def "Wall" (references = @./parts/panel.usda@; instanceable = {instanced}) {{}}
    def Cube "Spare" (prepend apiSchemas = ["MaterialBindingAPI"]) {{
        token visibility = "invisible"
        {binding}
    }}
}}
"""


def composed(folder, instanced="false", binding=""):
    (folder / "parts").mkdir()
    (folder / "parts/panel.usda").write_text(PANEL)
    (folder / "set.usda").write_text(SCENE.format(instanced=instanced, binding=binding))
    return folder / "set.usda"


@pytest.mark.parametrize("suffix", [".usda", ".usdz"])
def test_a_referenced_mesh_is_painted_over_and_a_hidden_prim_keeps_their_material(tmp_path, capfd, suffix):
    source = composed(tmp_path, binding="rel material:binding = </Set/Wall/Steel>")
    stage = readers.usd_stage(output := paint(source, tmp_path / f"painted/set{suffix}"))
    assert "other renderers are disconnected" in capfd.readouterr().out
    assert (tmp_path / "parts/panel.usda").read_text() == PANEL
    assert stage.GetPrimAtPath("/Set/Wall").HasAuthoredReferences()
    assert stage.GetRootLayer().customLayerData == {"copyright": "Ours"}
    assert not stage.GetPrimAtPath("/Set/Wall/Steel/Preview").HasAttribute("inputs:diffuseColor")
    (wall,) = files.read(output)
    assert_painted_by_position(wall)
    assert scenes.shader(wall.active_material).inputs["Metallic"].default_value == 0.75


def test_instances_are_painted_by_way_of_blenders_exporter_and_the_notes_say_so(tmp_path, capfd):
    output = paint(composed(tmp_path, instanced="true"), tmp_path / "out.usdc", prompt="red")
    assert "cannot be painted in place, so the file was written anew" in capfd.readouterr().out
    assert [scenes.colour(obj) for obj in files.read(output)] == [scenes.near(scenes.RED)]


def test_a_hidden_object_in_an_fbx_stays_hidden_and_keeps_the_material_that_it_shared(tmp_path):
    oak = scenes.textured("Oak", scenes.noise_image(tmp_path / "oak.png"))
    scenes.add(name="Shown", material=oak)
    scenes.add(name="Spare", material=oak, location=(3, 0, 0))
    from gesso.scene.io.formats.fbx_tree import Tree

    tree = Tree(source := rich.save(tmp_path / "in.fbx"))
    next(each for each in tree.of_class(b"Model") if each.name == "Spare").put_property(
        b"Visibility", b"Visibility", "D", 0.0
    )
    tree.write(source)
    (shown,) = files.read(paint(source, tmp_path / "far/out.fbx", prompt="red"))
    assert scenes.colour(shown) == scenes.near(scenes.RED)
    image = materials.colour_source(bpy.data.objects["Spare"].active_material)[0]
    assert bytes(image.packed_file.data) == (tmp_path / "oak.png").read_bytes()


def test_a_layered_texture_in_an_fbx_stays(tmp_path):
    scenes.add(material=materials.new_material("Oak"))
    from gesso.scene.io.formats.fbx_tree import Tree

    tree = Tree(source := rich.save(tmp_path / "in.fbx"))
    tree.connect(tree.add_object(b"LayeredTexture", "Dents"), tree.of_class(b"Material")[0], b"NormalMap")
    tree.write(source)
    links = Tree(paint(source, tmp_path / "out.fbx", prompt="red")).links(b"LayeredTexture", b"Material")
    assert [(texture.name, connection.values[3]) for connection, texture, _ in links] == [("Dents", b"NormalMap")]
