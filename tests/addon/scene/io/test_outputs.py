"""Outputs arrive whole or not at all, and replace only what they may."""

import json
import os
import shutil
from pathlib import Path

import bpy
import pytest

import gesso
from gesso.cli import main
from gesso.scene.io.outputs import Outputs
from gesso.scene.shading import materials
from tests.support import files, rich, scenes
from tests.support.batches import QUICK, record, write_prop

FLAGS = ["--size", "64", "--views", "2", "--no-refine", "--seed", "7"]


def paint(source, output, *flags, prompt="red"):
    return main(["texture", *map(str, (source, "-o", output, *flags)), "-p", prompt, *FLAGS])


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize("suffix", [".blend", ".glb", ".gltf", ".obj", ".fbx", ".usda", ".usdc", ".usdz"])
def test_a_disk_that_takes_no_more_leaves_all_as_it_was(tmp_path, suffix):
    """A limit on the size of files fails writes just as a full disk does, and needs no root."""
    resource = pytest.importorskip("resource")
    scenes.add("uv_sphere", segments=200, ring_count=100)
    (good := tmp_path / f"out{suffix}").write_text("Yesterday's result")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, limits[1]))
    try:
        with pytest.raises(gesso.GessoError, match=r"could not be written \(.*(too large|disk may be full)"):
            files.write(good)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(tmp_path) == {good.name: b"Yesterday's result"}


def test_a_move_that_fails_takes_back_the_earlier_ones(tmp_path):
    (tmp_path / "a.bin").write_text("old")
    with pytest.raises(gesso.GessoError, match=r"a\.gltf could not be written"), Outputs() as outputs:
        for name in ("a.bin", "textures/deep/a.png", "a.gltf"):
            outputs.stage(tmp_path / name).write_text("new")
        (tmp_path / "a.gltf").mkdir()
    assert contents(tmp_path) == {"a.bin": b"old", "a.gltf": False}


@pytest.mark.parametrize("suffix", [".blend", ".gltf", ".obj", ".usdz"])
def test_a_relative_path_starts_at_the_working_directory(tmp_path, monkeypatch, suffix):
    write_prop(tmp_path / "here/in.glb")
    (tmp_path / "elsewhere").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setenv("PWD", str(tmp_path / "elsewhere"))
    assert paint("in.glb", f"out{suffix}") == 0
    assert (Path.cwd(), contents(tmp_path / "elsewhere")) == (tmp_path / "here", {})
    assert scenes.colour(files.read(Path(f"out{suffix}"))[0]) == scenes.near(scenes.RED)


@pytest.mark.parametrize("suffix", [".gltf", ".obj", ".usda"])
def test_an_earlier_result_that_was_renamed_and_is_now_the_input_keeps_its_sidecars(tmp_path, suffix):
    write_prop(tmp_path / "in.glb")
    paint(tmp_path / "in.glb", output := tmp_path / f"crate{suffix}", prompt="blue")
    source, before = output.rename(output.with_stem("earlier")), contents(tmp_path)
    assert paint(source, output, "--overwrite") == 0
    assert contents(tmp_path).items() > before.items()
    assert [scenes.colour(files.read(each)[0]) for each in (source, output)] == [
        scenes.near(scenes.BLUE),
        scenes.near(scenes.RED),
    ]


@pytest.mark.parametrize(("suffix", "sidecar"), [(".gltf", ".bin"), (".obj", ".mtl")])
def test_a_sidecar_replaces_its_own_earlier_self_and_no_other_file(tmp_path, suffix, sidecar):
    write_prop(source := tmp_path / "in.glb")
    (theirs := tmp_path / f"out{sidecar}").write_text("Someone's")
    for prompt in ("blue", "red"):
        paint(source, tmp_path / f"out{suffix}", prompt=prompt)
    assert sorted(path.stem for path in tmp_path.glob(f"*{sidecar}")) == ["out", "out_2"]
    assert (theirs.read_text(), scenes.colour(files.read(tmp_path / f"out{suffix}")[0])) == (
        "Someone's",
        scenes.near(scenes.RED),
    )
    paint(source, tmp_path / f"out{suffix}", "--overwrite")
    assert theirs.read_bytes() != b"Someone's"


def test_textures_replace_only_an_unchanged_export_of_the_same_asset(tmp_path, capfd):
    for name in "ab":
        write_prop(tmp_path / f"{name}.glb")

    def run(name, output, *flags, prompt="red"):
        return paint(
            tmp_path / f"{name}.glb", tmp_path / output, "--textures", tmp_path / "maps", *flags, prompt=prompt
        )

    assert (run("a", "a1.glb"), run("a", "a2.glb", prompt="blue")) == (0, 0)
    before, _ = contents(tmp_path), capfd.readouterr()
    assert (run("b", "b1.glb"), contents(tmp_path)) == (1, before)
    (refusal,) = capfd.readouterr().err.splitlines()  # with no progress, since it came before the painting
    assert "Cube_baseColor.png is there already" in refusal
    assert run("b", "b1.glb", "--overwrite") == 0
    (tmp_path / "maps/Cube_baseColor.png").write_text("Touched up")
    assert run("b", "b1.glb") == 1

    (tmp_path / "maps/Cube_baseColor.png").rename(tmp_path / "maps/Cube_normal.png")
    before = contents(tmp_path)
    assert (run("b", "b1.glb", "--normal-map", "--save-recipe", tmp_path / "b.json"), contents(tmp_path)) == (1, before)


def test_in_blender_an_export_belongs_to_its_material(tmp_path):
    def export(kind, prompt, **options):
        scenes.reset()
        scenes.paint(obj := scenes.add(kind, material=materials.new_material("Oak")), prompt, views=2)
        return obj, gesso.export_textures(obj, tmp_path / "maps", **options).files[0].read_bytes()

    red, (cube, blue) = export("cube", "red")[1], export("cube", "blue")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "cube.blend"))
    cube.data.vertices[0].co.x -= 1
    scenes.paint(cube, "grey", views=2)
    assert len({red, blue, gesso.export_textures(cube, tmp_path / "maps").files[0].read_bytes()}) == 3
    with pytest.raises(gesso.GessoError, match="is not what Gesso wrote for this asset"):
        export("cone", "red")
    assert export("cone", "red", overwrite=True)[1] == (tmp_path / "maps/Oak_baseColor.png").read_bytes()


def test_no_output_replaces_what_the_input_refers_to(tmp_path, capfd):
    bpy.data.libraries.write(str(tmp_path / "library.blend"), {bpy.data.materials.new("Linked")})
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, linked):
        linked.materials = ["Linked"]
    cube = scenes.add(material=scenes.textured("Oak", scenes.noise_image(tmp_path / "Oak_baseColor.png")))
    cube.data.materials.append(linked.materials[0])
    sources = [rich.save(tmp_path / "in.blend"), rich.save(tmp_path / "in.gltf")]
    os.link(sources[0], tmp_path / "link.blend")
    before = contents(tmp_path)
    assert [paint(sources[0], tmp_path / name) for name in ("library.blend", "link.blend")] == [1, 1]
    assert [paint(each, tmp_path / "out.glb", "--textures", tmp_path, "--overwrite") for each in sources] == [1, 1]
    assert (capfd.readouterr().err.count("would overwrite the input"), contents(tmp_path)) == (4, before)


@pytest.mark.parametrize("before", [".blend", ".obj", ".gltf", ".usda", ".fbx"])
def test_a_blend_finds_its_pictures_after_the_project_moves(tmp_path, before):
    rich.build(project := tmp_path / "project", tiling=False)
    scenes.noise_image(project / "mask.png")
    source, flags = rich.save(project / f"in{before}"), ["--mask", project / "mask.png"]
    assert paint(source, project / "painted/out.blend", *flags, "--save-recipe", project / "painted/look.json") == 0
    (crate,) = files.read((moved := project.rename(tmp_path / "moved")) / "painted/out.blend")
    assert [image.size[0] > 0 for image in materials.images_in(crate.active_material)] == [True] * 3
    assert [path for path in bpy.utils.blend_paths() if str(project) in path] == []
    assert gesso.takes(crate)[0].recipe["options"]["mask"] == "//../mask.png"
    assert gesso.texture(crate, recipe=gesso.takes(crate)[0]).seed == 7
    assert gesso.texture(crate, recipe=moved / "painted/look.json").seed == 7


def test_a_batchs_project_can_move_and_its_names_reach_the_assets(tmp_path):
    (project := tmp_path / "project").mkdir()
    scenes.add(name="Barrel", material=scenes.textured("Barrel", scenes.noise_image(project / "base.png")))
    tree = bpy.context.object.active_material.node_tree
    tree.links.new(
        materials.colour_node(bpy.context.object.active_material).outputs[0],
        tree.nodes["Principled BSDF"].inputs["Roughness"],
    )
    for suffix in (".glb", ".fbx", ".usdz", ".blend"):
        rich.save(project / f"Barrel{suffix}")
    scenes.reset()
    lines = [f"Barrel.{each},Mossy_{each},{each}" for each in ("glb", "fbx", "usdz", "blend")] + ["Barrel.glb,,glb"]
    (project / "jobs.csv").write_text("\n".join(["input,name,format,mask", *(f"{line},base.png" for line in lines)]))
    (project / "out").mkdir()
    (project / "out/review.html").write_text("The art director's")
    report = gesso.batch(project / "jobs.csv", project / "out", prompt="red", preset="unreal", **QUICK)
    assert report.errors == {}
    assert [file.read_text() for file in (project / "out/replaced").iterdir()] == ["The art director's"]
    assert str(tmp_path) not in json.dumps(record(project / "out", "Mossy_glb"))

    shutil.move(project, moved := tmp_path / "moved")
    again = gesso.batch(moved / "jobs.csv", moved / "out", prompt="red", preset="unreal", check=True, **QUICK)
    assert {row.state for row in again.rows} == {"kept"}
    for row in again.rows:
        (obj,) = files.read(row.file)
        assert (obj.name, obj.active_material.name) == (row.name, row.name)
        assert materials.colour_source(obj.active_material)[0].name.startswith(row.name)
        assert all(image.size[0] for image in materials.images_in(obj.active_material))
        assert (moved / f"out/{row.name}_textures/T_{row.name}_BC.png").exists()
