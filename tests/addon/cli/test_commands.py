import io

import bpy
import pytest

from gesso.cli import main
from gesso.jobs.terminal import ProgressBar
from gesso_backend.core.messages import Progress
from tests.support import files
from tests.support.scenes import BLUE, RED, add, colour, near, reset, textured

QUICK = ["-p", "red", "--size", "64", "--views", "6", "--no-refine", "--seed", "7"]


def suzanne_in(path):
    add("monkey")
    exporters = {".stl": bpy.ops.wm.stl_export, ".ply": bpy.ops.wm.ply_export}
    if path.suffix in exporters:
        exporters[path.suffix](filepath=str(path))
    else:
        files.write(path)
    return path


def failure(capfd, *arguments):
    capfd.readouterr()
    assert main(["texture", *map(str, arguments), *QUICK]) == 1
    (line,) = capfd.readouterr().err.splitlines()
    return line


@pytest.mark.parametrize("suffix", [".blend", ".GLB", ".gltf", ".obj", ".fbx", ".usda", ".stl", ".ply"])
def test_every_kind_of_file_is_painted(tmp_path, capfd, suffix):
    source, output = suzanne_in(tmp_path / f"été $HOME #1{suffix}"), tmp_path / "new folder/out.glb"
    before = source.read_bytes()
    assert main(["texture", str(source), "-o", str(output), *QUICK]) == 0
    assert "(model starter, seed 7)" in capfd.readouterr().out
    assert colour(files.read(output)[0]) == near(RED)
    assert source.read_bytes() == before


@pytest.mark.parametrize("suffix", [".blend", ".glb", ".gltf", ".obj", ".fbx", ".usdc", ".stl", ".ply"])
@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_truncated_file(tmp_path, capfd, suffix, kept):
    source = suzanne_in(tmp_path / f"cut{suffix}")
    source.write_bytes(source.read_bytes()[: int(kept * source.stat().st_size)])
    assert "may be damaged or cut short" in failure(capfd, source, "-o", tmp_path / "out.glb")
    assert not (tmp_path / "out.glb").exists()


def test_a_blend_written_elsewhere_still_finds_its_libraries(tmp_path):
    bpy.data.libraries.write(str(tmp_path / "library.blend"), {bpy.data.materials.new("Linked")})
    add("monkey")
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "in.blend"))
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True, relative=True) as (_, linked):
        linked.materials = ["Linked"]
    for material in (None, *linked.materials):
        bpy.context.object.data.materials.append(material)
    bpy.ops.wm.save_mainfile()
    assert main(["texture", str(tmp_path / "in.blend"), "-o", str(tmp_path / "far/out.blend"), *QUICK]) == 0
    (obj,) = files.read(tmp_path / "far/out.blend")
    assert not obj.material_slots[1].material.is_missing
    assert colour(obj) == near(RED)


@pytest.mark.parametrize("suffix", [".gltf", ".obj", ".usda"])
def test_outputs_in_one_folder_keep_their_own_textures(tmp_path, suffix):
    for name, rgba in {"a": (1, 0, 0, 1), "b": (0, 0, 1, 1)}.items():
        reset()
        image = bpy.data.images.new("colour", 1, 1)
        image.pixels = rgba
        image.pack()
        material = textured("Prop", image)
        add(material=material)
        files.write(tmp_path / f"{name}{suffix}")
    assert colour(files.read(tmp_path / f"a{suffix}")[0]) == (255, 0, 0)


def test_shape_keys_that_an_export_may_drop_are_named(tmp_path):
    add().shape_key_add()
    assert files.write(tmp_path / "a.glb") == []
    bpy.context.object.modifiers.new("Subdivision", "SUBSURF")
    assert '"Cube"' in files.write(tmp_path / "a.glb")[0]


def test_bad_paths(tmp_path, capfd):
    source = suzanne_in(tmp_path / "in.glb")
    assert "There is no file at" in failure(capfd, tmp_path / "absent.glb", "-o", tmp_path / "out.glb")
    assert "would overwrite the input" in failure(capfd, source, "-o", tmp_path / "." / "in.glb")
    assert "not a kind of file that holds textures" in failure(capfd, source, "-o", tmp_path / "out.stl")
    assert "could not be written" in failure(capfd, source, "-o", source / "out.glb")


def test_a_terminal_gets_one_redrawn_bar(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    with ProgressBar() as bar:
        bar.show(Progress("Painting", 0.25, 150))
    assert "[######------------------]  25%  2 min left" in terminal.getvalue()
    assert "\n" not in terminal.getvalue()


def test_a_recipe_prompts_for_parts_and_texture_files(tmp_path, capsys):
    add(name="Box")
    files.write(source := tmp_path / "in.glb")
    first = ["texture", str(source), "-o", str(tmp_path / "a.glb"), *QUICK, "--part", "Box = blue"]
    assert main([*first, "--save-recipe", str(tmp_path / "look.json")]) == 0
    again = ["texture", str(source), "-o", str(tmp_path / "b.glb"), "--recipe", str(tmp_path / "look.json")]
    assert main([*again, "--normal-map", "--textures", str(tmp_path / "maps"), "--preset", "unreal"]) == 0
    assert "seed 7" in capsys.readouterr().out.splitlines()[-1]
    assert colour(files.read(tmp_path / "b.glb")[0]) == near(BLUE)
    assert sorted(path.name for path in (tmp_path / "maps").iterdir()) == ["T_Box_BC.png", "T_Box_N.png"]
