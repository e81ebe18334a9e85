"""The manual's examples, as they stand there."""

import inspect
import re
import subprocess
import sys

import bpy
import pytest
import shapely

import gesso
from gesso.scene.shading import materials
from gesso_backend.core import job_kinds
from tests.support import ROOT, floors, room_tutorial, scenes
from tests.support.batches import stamps

LABEL_CORNERS = [-0.4, 0.7, 0.35], [0.4, 0.7, 0.75]


def text_of(name):
    return (ROOT / name).read_text(encoding="utf-8")


def examples(name):
    return re.findall(r"(?s)```python\n(.*?)```", text_of(name))


def save_props(path, names):
    props = bpy.data.collections.new("Props")
    bpy.context.scene.collection.children.link(props)
    for name in names:
        props.objects.link(scenes.add("plane", name))
    if "Empty" in names:
        bpy.data.objects["Empty"].data.clear_geometry()
    bpy.ops.wm.save_as_mainfile(filepath=str(path))


@pytest.mark.usefixtures("encoders")
def test_the_guide_runs(tmp_path, capsys):
    scenes.add("plane", "Barrel")
    save_props(tmp_path / "props.blend", ["Crate"])
    names = {}
    for example in examples("docs/guide.md"):
        exec(example, names)
    assert [str(row.state) for row in names["batch"].rows] == ["kept", "done"]
    assert {"cup.spz", "maps/T_Crate_BC.png", "props/Crate_worn.glb"} <= stamps(tmp_path).keys()
    assert "2 to make." in capsys.readouterr().out


@pytest.mark.parametrize("density", [24, pytest.param(128, marks=pytest.mark.slow)])
def test_the_room_tutorial_runs_and_renders(tmp_path, density):
    """The stand-in's brick is red."""
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "room.blend"))
    names = room_tutorial.run(tmp_path, density)
    kinds = [[take.kind for take in gesso.takes(names[name])] for name in ("room", "floor", "crate")]
    assert kinds == [["texture"], ["texture", "material"], ["texture", "project"]]
    labelled = scenes.surface_colours(crate := names["crate"])[1]
    gesso.show_take(crate, gesso.takes(crate)[0])
    positions, plain = scenes.surface_colours(crate)
    changed = positions[(labelled != plain).any(1)]
    assert (changed.min(0), changed.max(0)) == tuple(pytest.approx(each, abs=0.1) for each in LABEL_CORNERS)
    for picture in room_tutorial.renders(tmp_path, 60, 4):
        red, green, _ = picture[12:15].mean((0, 1))
        assert red > 1.5 * green

    assert not any(
        floors.footprint(piece).intersects(shapely.box(-0.49, 0.71, 0.49, 1.69)) for piece in names["pieces"]
    )
    scenes.reset()
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "room.glb"))
    for obj in (bpy.data.objects["Walls"], bpy.data.objects["Floor"], *bpy.data.objects["sofa"].children):
        assert materials.images_in(obj.active_material)


def test_the_readmes_script_paints_four_of_five_props_and_resumes(tmp_path):
    """The bpy module stands in for `blender -b`."""
    save_props(tmp_path / "props.blend", ["A", "B", "Empty", "C", "D"])
    (script,) = (example for example in examples("README.md") if "gesso.batch" in example)
    opening = "import os, bpy; bpy.ops.wm.open_mainfile(filepath=os.path.abspath('props.blend'))\n"
    runs, results = [], []
    for _ in range(2):
        runs.append(
            subprocess.run([sys.executable, "-c", opening + script], cwd=tmp_path, capture_output=True, text=True)
        )
        results.append({name: stamp for name, stamp in stamps(tmp_path / "painted").items() if name.endswith(".glb")})
    assert [run.returncode for run in runs] == [1, 1]
    assert 'Job 3 (Empty): There are no faces to paint in "Empty".' in runs[0].stdout
    assert ("4 made, 1 failed." in runs[0].stdout, "4 up to date, 1 failed." in runs[1].stdout) == (True, True)
    assert (len(results[0]), results[1]) == (4, results[0])


def test_the_reference_has_every_public_name_and_option():
    reference = text_of("docs/scripting.md")
    for module in (gesso, gesso.backend, gesso.models):
        for name in module.__all__:
            assert inspect.ismodule(getattr(module, name)) or f"{module.__name__}.{name}" in reference
    names = ("painting", "directing", "maps", "materials", "projection", "meshes", "splats", "relief", "towns")
    names += ("furnishing", "furniture")
    pages = "".join(text_of(f"docs/{name}.md") for name in names)
    assert [name for name in job_kinds.all_options() if f"`{name}" not in pages] == []
