"""`gesso.export`, its operator, its command and its batch rows."""

import bpy
import numpy as np
import pytest
from PIL import Image

import gesso
from gesso import GessoError, cli
from gesso.jobs import scheduler
from gesso.scene.geometry import meshes
from gesso.scene.io import files
from gesso.scene.shading import materials
from tests.support import readers, scenes
from tests.support.batches import stamps
from tests.support.engines import crate, noise
from tests.support.made_assets import meshes as made_meshes


def test_it_writes_what_is_on_screen_and_changes_nothing(tmp_path):
    """With strokes that are not saved, an edit that is under way, and clips that no object plays."""
    made_meshes.puppet()
    body = bpy.data.objects["Puppet_Body"]
    image = materials.colour_node(body.active_material).image
    image.pixels.foreach_set(np.tile(np.float32([1, 0, 0, 1]), 64))
    made_meshes._select(body)
    before = scenes.state()
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.transform.translate(value=(0, 0, 8))
    result = gesso.export(body, tmp_path / "out/Zoé's 木.fbx", "unity")
    assert (bpy.context.mode, image.is_dirty) == ("EDIT_MESH", True)
    bpy.ops.object.mode_set(mode="OBJECT")
    after = scenes.state()
    assert after["data"][body.name].pop("geometry") != before["data"][body.name].pop("geometry")
    assert after == before
    assert [file.name for file in result.files] == ["Zoé's 木.fbx", "Zoé_s_木_BaseMap.png"]
    assert Image.open(result.files[1]).getpixel((0, 0)) == (255, 0, 0)
    found = readers.fbx_nodes(result.files[0])
    assert sorted(found["clips"]) == ["Salute", "Stride"]
    assert {name: node["top"][1] for name, node in found["nodes"].items() if node["top"]} == {"Zoé_s_木": 9.92}


def test_an_instance_of_a_linked_collection_and_a_linked_object_are_exported(tmp_path):
    bpy.data.collections.new("Kit").objects.link(scenes.add("cone", "Spike", noise("Iron")))
    bpy.data.libraries.write(str(tmp_path / "kit.blend"), {bpy.data.collections["Kit"]})
    scenes.reset()
    with bpy.data.libraries.load(str(tmp_path / "kit.blend"), link=True) as (_, wanted):
        wanted.collections = ["Kit"]
    bpy.ops.object.collection_instance_add(collection="Kit", location=(3, 0, 0))
    bpy.context.scene.collection.objects.link(bpy.data.objects["Spike"])
    result = gesso.export(bpy.context.scene.collection, tmp_path / "kit.fbx")
    assert [file.name for file in result.files] == ["kit.fbx", "T_kit_BC.png"]
    assert len(files.open_input(result.files[0]).objects) == 2


def test_it_replaces_only_its_own_earlier_export(tmp_path, capsys):
    crate()
    bpy.ops.wm.save_as_mainfile(filepath=str(source := tmp_path / "in.blend"))
    (tmp_path / "a_textures").mkdir()
    for name in ("a.fbx", "a_textures/T_a_BC.png"):
        (tmp_path / name).write_text("mine")
    command, before = ["export", str(source), "-o", str(tmp_path / "a.fbx"), "--object", "Box"], stamps(tmp_path)
    assert (cli.main(command), stamps(tmp_path)) == (1, before)
    assert "a.fbx is there already" in capsys.readouterr().err
    (tmp_path / "a.fbx").unlink()
    assert (cli.main(command), cli.main(command)) == (0, 0)
    assert stamps(tmp_path).keys() == {*before, "a_2_textures/T_a_BC.png"}
    assert readers.fbx_nodes(tmp_path / "a.fbx")["textures"] == ["a_2_textures/T_a_BC.png"]
    assert cli.main([*command, "--overwrite"]) == 0
    assert (tmp_path / "a_textures/T_a_BC.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("name", "options", "said"),
    [
        ("a.obj", {}, "Use .glb or .gltf or .fbx"),
        ("a.glb", {"preset": "unity"}, "exports for Unity. Use .fbx"),
        ("a.glb", {"preset": "source"}, "must be one of gltf, unreal, unity, godot"),
        ("a.glb", {"objects": []}, "There is no mesh to export"),
        ("file/a.glb", {}, "could not be written"),
    ],
)
def test_what_cannot_be_exported_is_refused_at_once(tmp_path, name, options, said):
    (tmp_path / "file").touch()
    with pytest.raises(GessoError, match=said):
        gesso.export(**{"objects": scenes.add(), "path": tmp_path / name, "wait": False} | options)
    assert [each.name for each in tmp_path.iterdir()] == ["file"]


def test_a_cancelled_export_and_one_with_a_missing_texture_leave_nothing(tmp_path):
    cube = scenes.add(material=scenes.textured("Lost", scenes.noise_image(tmp_path / "lost.png")))
    (tmp_path / "lost.png").unlink()
    task = gesso.export(cube, tmp_path / "a.glb", wait=False)
    with pytest.raises(GessoError, match="still at work on the export"):
        gesso.export(cube, tmp_path / "b.glb")
    task.cancel()
    with pytest.raises(GessoError, match=r'"lost\.png" is missing'):
        gesso.export(cube, tmp_path / "a.glb")
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.usefixtures("registered", "encoders")
def test_the_operator_exports_a_generated_mesh_with_its_hidden_parts(tmp_path):
    assert not bpy.ops.gesso.export.poll()
    made = gesso.mesh("coloured cup", triangles=400, size=64, seed=0, lods=1, collider=True)
    made.objects[0].select_set(True)
    assert bpy.ops.gesso.export(filepath=str(tmp_path / "Cup.glb"), preset="unreal") == {"FINISHED"}
    assert scheduler.tasks["the export"].outcome.text == "Wrote Cup.fbx and 2 more files."
    nodes = readers.fbx_nodes(tmp_path / "Cup.fbx")["nodes"]
    assert nodes.keys() == {"Cup", "Cup_LOD0", "Cup_LOD1", "UCX_Cup_LOD0_00"}


@pytest.mark.slow
def test_a_batch_exports_rows_of_its_own_kind_and_any_other_that_names_an_engine(tmp_path):
    scenes.add("plane", "Slab")
    bpy.ops.wm.save_as_mainfile(filepath=str(source := tmp_path / "slab.blend"))
    rows = [
        {"kind": "export", "input": crate(), "preset": "unity"},
        {"input": source, "name": "Red", "prompt": "red", "size": 64, "views": 1, "refine": False},
    ]
    report = gesso.batch(rows, tmp_path / "out", engine="unreal")
    assert report.errors == {}
    assert [[*row.record.files] for row in report.rows] == [
        ["Box.fbx", "Box_textures/Box_BaseMap.png"],
        ["Red.fbx", "Red_textures/T_Red_BC.png"],
    ]
    assert readers.fbx_nodes(report.files[0])["nodes"].keys() >= {"Box_LOD2", "Box_Collider"}
    again = gesso.batch(rows, tmp_path / "out", engine="unreal", check=True)
    assert [str(row.state) for row in again.rows] == ["kept", "kept"]


def test_a_jobs_command_writes_for_an_engine(tmp_path):
    words = ["material", "-p", "red", "--size=64", "-o", str(tmp_path / "Brick.fbx"), "--engine"]
    assert (cli.main([*words, "godot"]), cli.main([*words, "unreal"])) == (1, 0)
    assert stamps(tmp_path).keys() == {
        "Brick.fbx",
        *(f"Brick_textures/T_Brick_{each}.png" for each in ("BC", "ORM", "N", "H")),
    }


def test_the_paints_uv_map_is_the_active_one_for_solid_view_while_its_take_is_shown():
    cube = scenes.add()
    (take,) = scenes.paint(cube, uv="new", size=64, views=1).takes
    seen = [cube.data.uv_layers.active.name]
    for step in (None, take):
        gesso.show_take(cube, step)
        seen.append(cube.data.uv_layers.active.name)
    gesso.delete_take(cube, take)
    assert [*seen, cube.data.uv_layers.active.name] == ["Gesso", "UVMap", "Gesso", "UVMap"]
    assert meshes.render_uv_map(cube.data) == "UVMap"
