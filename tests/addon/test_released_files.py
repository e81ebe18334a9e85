"""What the release f5feafb stored must open whole. tests/released/README.md says what the files are."""

import shutil
from pathlib import Path

import bpy
import pytest

import gesso
from gesso.scene.geometry import meshes
from gesso.scene.shading import materials
from tests.support import scenes
from tests.support.batches import stamps


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "released/format_1", tmp_path / "project")


def test_a_materials_takes_can_be_shown_finished_and_deleted(project):
    bpy.ops.wm.open_mainfile(filepath=str(project / "takes.blend"))
    crate = bpy.data.objects["Crate"]
    repaint, brick, *drafts = takes = gesso.takes(crate)
    prompts = [take.recipe["options"]["prompt"] for take in takes]
    assert prompts == ["blue marble", "red brick", "green moss", "green moss"]
    assert [(take.shown, take.draft) for take in takes] == [(False, False), (True, False), (False, True), (False, True)]
    assert len(materials.images_in(crate.active_material)) == 2  # the colour and the normal map

    colours = []
    for take in (*takes, None, brick):
        gesso.show_take(crate, take)
        colours.append(scenes.surface_colours(crate)[1].tobytes())
    assert (len(set(colours)), colours[-1]) == (5, colours[1])
    gesso.show_take(crate, repaint)
    assert scenes.colour(crate) == (150, 100, 50)  # the artist's own, outside the repainted face

    assert gesso.finish(crate, drafts[1], prompt="blue").seed == 2
    gesso.delete_take(crate, *gesso.takes(crate))
    assert [image.name for image in materials.images_in(crate.active_material)] == ["oak.png"]


def test_generated_meshes_and_splats_keep_their_takes_and_parts(project):
    bpy.ops.wm.open_mainfile(filepath=str(project / "takes.blend"))
    rock, splats = bpy.data.objects["rock"], bpy.data.objects["Crate_splats"]
    assert sorted(child.name for child in rock.children) == ["UCX_rock_00", "rock_LOD1"]
    shapes = []
    for take in gesso.takes(rock):
        gesso.show_take(rock, take)
        shapes += [meshes.positions(obj.data).tobytes() for obj in (rock, *rock.children)]
        assert all(image.size[0] == 64 for image in materials.images_in(rock.active_material))
    assert len(set(shapes)) == 6
    assert [take.kind for take in gesso.takes(splats)] == ["splats"]
    (file,) = gesso.export_splats(splats, project / "crate.splat").files
    assert file.stat().st_size == 32 * len(splats.data.vertices) > 0


def test_a_recipe_paints_with_its_options(project):
    options = gesso.texture(scenes.add(material=materials.new_material("Oak")), recipe=project / "recipe.json").recipe[
        "options"
    ]
    assert [options[name] for name in ("prompt", "seed", "size", "normal_map")] == ["red brick", 1, 64, True]
    assert dict(options["prompts"]) == {"Oak": "red brick"}


@pytest.mark.usefixtures("encoders")
def test_the_rerun_of_a_batch_redoes_nothing(project):
    before = stamps(project / "batch")
    report = gesso.batch(project / "jobs.csv", project / "batch")
    made = {row.name for row in report.rows if row.state != "kept"}
    if bpy.app.version[:2] != (4, 5):  # the manual says that another Blender may see a change in all but a .glb
        assert not made & {"Crate_Red", "rock"}
        return
    assert (made, len(report.rows), report.errors) == (set(), 7, {})
    assert stamps(project / "batch") == before
