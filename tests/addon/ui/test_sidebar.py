"""What the sidebar shows, and what its buttons do. tests/window clicks the real thing."""

from functools import partial

import bpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

import gesso
from gesso.api.feature import features
from gesso.features.texture import expectation
from gesso.jobs import scheduler
from gesso.scene.images import picture_files
from gesso.ui import sidebar
from gesso.ui.inputs import prompts
from gesso.ui.navigation import tabs
from gesso.ui.properties import STYLE, settings_for
from gesso_backend.core.data import ImageData
from tests.support import ROOT, layouts
from tests.support.scenes import add, noise_image, paint

pytestmark = pytest.mark.usefixtures("registered")
RELEASED = ROOT / "tests/released/format_1"


@pytest.fixture
def drawn(monkeypatch):
    yield partial(layouts.drawn, monkeypatch=monkeypatch)
    bpy.context.window_manager.gesso_tab = "texture"


def shown(obj):
    return next((number for number, take in enumerate(gesso.takes(obj)) if take.shown), None)


def test_each_feature_with_settings_has_a_tab_that_invites_while_it_is_empty(drawn):
    names = [each.tab for each in tabs.in_order()]
    assert names == [kind for kind, feature in features().items() if feature.settings] + ["batch"]
    for name in names:
        texts = drawn(name)
        assert not [text for text in texts if str(text).startswith(("There is n", "There are no", "The prompt is"))]
        assert (invitation := sidebar.current_tab(bpy.context).invitation(bpy.context)) in [*texts, ""]
        assert invitation or name not in ("texture", "mesh", "splats", "project", "material", "relief", "batch")


def test_the_next_step_follows_the_work(drawn):
    settings = bpy.context.scene.gesso
    assert "Select a mesh to paint" in drawn("texture")
    cube = add()
    assert "Describe the surface" in drawn("texture")
    settings.prompt = "red"
    assert "Ready. Click Generate" in drawn("texture")
    job = paint(cube, takes=2, wait=False)
    assert "Cancel" in drawn("texture")
    assert "Cancel" in drawn("relief")
    gesso.show_take(cube, job.result().takes[1])
    assert {"Finish Draft 2", "Draft 1", "Original"} <= set(drawn("texture"))
    bpy.ops.object.mode_set(mode="EDIT")
    assert "Finish Draft 2" in drawn("texture"), "all the faces are no region"
    bpy.ops.mesh.select_all(action="DESELECT")
    bpy.ops.mesh.select_mode(type="FACE")
    bpy.ops.mesh.select_random(ratio=0.5)
    expectation._measure.cache_clear()
    assert "Paint Only These 3 Faces" in drawn("texture")
    bpy.ops.object.mode_set(mode="OBJECT")


def test_a_new_town_can_be_selected_and_then_exported(drawn):
    assert "Ready. Click Generate" in drawn("town")
    root = gesso.town(size=16, seed=1).objects[0]
    assert "Select the Result" in drawn("town")
    bpy.ops.gesso.select_result(owner=root.name)
    assert "Export for Engine" in drawn("town")


def test_a_queued_job_says_what_it_makes(drawn):
    add().name, bpy.context.scene.gesso.prompt = "Crate", "red"
    for kind in ("texture", "town", "furnish", "assemble"):
        bpy.ops.gesso.enqueue(kind=kind)
    assert {"Crate: red", "Old town", "Bedroom", "Chair"} <= set(drawn("batch"))


def test_flipping_goes_between_the_last_two_that_were_seen_and_pages_reach_every_take(drawn):
    bpy.ops.wm.open_mainfile(filepath=str(RELEASED / "takes.blend"))
    for obj in bpy.context.scene.objects:
        obj.select_set(obj.name == "Crate")
    crate, seen = bpy.data.objects["Crate"], []
    assert {"Take 1", "Take 2", "Draft 3", "Draft 4", "Reuse Settings"} <= set(drawn("texture"))
    for key in (None, None, gesso.takes(crate)[3].key, None, None, "", None):
        bpy.ops.gesso.flip_takes() if key is None else bpy.ops.gesso.show_take(key=key)
        seen.append(shown(crate))
    assert seen == [0, 1, 3, 1, 3, None, 3]

    paint(crate, "blue")
    assert ("Take 5" in (texts := drawn("texture")), "Take 1" in texts) == (True, False)
    bpy.ops.gesso.turn_page(step=1)
    assert "Take 1" in drawn("texture")
    assert {"rock", "Take 2", "Select the Result"} <= set(drawn("mesh"))
    assert "Take 1" in drawn("splats")


def test_the_settings_of_a_released_file_still_show(drawn):
    bpy.ops.wm.open_mainfile(filepath=str(RELEASED / "settings.blend"))
    expected = {"oak planks", "toon", "1024", 7, "//oak.png", 0.25, "nails", "Lid", "ink", 0.5, "Iron", "black iron"}
    assert expected <= set(drawn("texture"))
    assert {"a stool", 1234, 0.5} <= set(drawn("mesh"))
    assert {"a stool", 4321} <= set(drawn("splats"))
    style = [bpy.context.scene.gesso.keywords()[name] for name in STYLE]
    assert style == ["toon", "//oak.png", 0.25, {"ink": 0.5}]


def test_the_history_has_the_files_prompts_and_those_of_cancelled_jobs(monkeypatch):
    monkeypatch.setattr(prompts, "_used", [])
    bpy.ops.wm.open_mainfile(filepath=str(RELEASED / "takes.blend"))
    add()
    bpy.context.scene.gesso.prompt = "endless"
    bpy.ops.gesso.generate()
    scheduler.jobs[-1].cancel()
    history = prompts.history()
    assert (history[0], history[-3:]) == ("endless", ["green moss", "red brick", "blue marble"])
    bpy.ops.gesso.use_prompt(prompt=history[-1])
    assert bpy.context.scene.gesso.prompt == "blue marble"


def test_wrapping_loses_nothing_and_fits():
    @given(st.text("iW苔 \n", max_size=300), st.integers(30, 300))
    def check(text, room):
        lines = list(sidebar.wrapped(text, room))
        assert "".join("".join(lines).split()) == "".join(text.split())
        assert all(sidebar.blf.dimensions(0, line.rstrip())[0] <= room for line in lines)

    check()


def test_a_pinned_recipe_is_the_style_of_every_tab_that_has_one_and_is_saved(tmp_path):
    (tmp_path / "oak.png").write_bytes((RELEASED / "oak.png").read_bytes())
    look = {"style": "clay", "reference": str(tmp_path / "oak.png"), "reference_weight": 0.25, "loras": {"ink": 0.5}}
    gesso.save_recipe({"format": 1, "kind": "texture", "options": look | {"prompt": "moss"}}, tmp_path / "set.json")
    bpy.context.scene.gesso.style = "toon"
    bpy.ops.gesso.pin_recipe(filepath=str(tmp_path / "set.json"))
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    scene = bpy.context.scene
    styled = [kind for kind, each in features().items() if each.settings and "loras" in each.kind.options.definitions()]
    for kind in styled:
        assert settings_for(scene, kind).keywords().items() >= look.items()
    scene.gesso_style.pinned = False
    assert ("texture" in styled, scene.gesso.keywords()["style"]) == (True, "toon")


def test_a_reference_may_be_any_of_blenders_images(tmp_path):
    settings = bpy.context.scene.gesso
    noise_image(file := tmp_path / "art.png")
    bpy.ops.gesso.open_picture(filepath=str(file))  # as a drop does
    assert settings.keywords()["reference"] == str(file)
    content = file.read_bytes()
    settings.reference_image.pack()
    file.unlink()
    options = features()["texture"].options([], {}, settings.keywords())
    assert picture_files.read_picture(options.reference) == content
    settings.reference_image = bpy.data.images.new("Sketch", 4, 2)
    options = features()["texture"].options([], {}, {"reference": settings.reference_image})
    features()["texture"].check_scene([add()], options)
    assert isinstance(picture_files.read_picture(options.reference), ImageData)


def test_a_damaged_picture_is_refused_and_leaves_nothing(tmp_path):
    (tmp_path / "bad.png").write_text("no picture")
    with pytest.raises(RuntimeError, match=r"bad\.png is damaged"):
        bpy.ops.gesso.open_picture(filepath=str(tmp_path / "bad.png"))
    assert not bpy.data.images


def test_the_painter_menu_lists_mv_adapter(drawn):
    assert drawn("mesh").count("MV-Adapter (not installed)") == 2  # Paint's menu, and the painter's


def test_a_result_prints_in_three_lines_at_most_even_after_an_undo():
    recipe = {"kind": "texture", "options": {"prompt": "red " * 500, "seed": 1}}
    takes, image = [gesso.Take(key, recipe) for key in "ab"], bpy.data.images.new("Paint", 1, 1)
    result = gesso.Result([cube := add()], [image], 1, ["long " * 100] * 5, recipe, takes)
    lines = repr(result).splitlines()
    assert (len(lines), max(map(len, [*lines, repr(result.takes[0])])) < 125) == (3, True)
    assert lines[0].startswith('<gesso.Result: "Cube", seed 1, 1 image, 2 takes')
    bpy.data.objects.remove(cube)
    assert "gone" in repr(result)
