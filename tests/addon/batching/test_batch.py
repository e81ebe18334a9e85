"""Batches on the stand-in models. Each run starts background Blenders, so a test checks many things."""

import json
from html.parser import HTMLParser

import bpy
import numpy as np
import pytest

import gesso
from gesso import GessoError, ui
from gesso.batching.folder import Folder
from gesso.jobs import scheduler
from tests.support import files, scenes
from tests.support.batches import QUICK, colour_of, record, stamps, write_prop, write_sheet
from tests.support.generated_shapes import two_tone_disc
from tests.support.scenes import BLUE, RED, near, state
from tests.support.splats import read_splats
from tests.support.waiting import until


def states(report):
    return {row.name: str(row.state) for row in report.rows}


def test_a_rerun_redoes_only_what_failed_changed_or_is_asked_for(tmp_path):
    out, sheet = tmp_path / "out", tmp_path / "jobs.csv"
    for name in ("a.glb", "b.glb"):
        write_prop(tmp_path / name)
    lines = [
        "a.glb,red,same,",
        "a.glb,red,words,",
        "b.glb,red,shape,",
        "a.glb,red,luck,5",
        "a.glb,red,edited,",
        "a.glb,nan,bad,",
    ]
    first = gesso.batch(write_sheet(sheet, *lines), out)
    assert (len(first.files), list(first.errors), first.exit_status) == (5, ["bad"], 1)
    assert "Row 7 (bad): The model returned NaN" in str(first)
    assert record(out, "luck")["recipe"]["options"]["seed"] == 5
    assert record(out, "luck")["recipe"]["models"][0]["licence"]

    write_prop(tmp_path / "b.glb", "cone")
    (out / "edited.glb").write_bytes(b"an artist's work")
    lines[1], lines[5], before = "a.glb,blue,words,", "a.glb,red,bad,", stamps(out)
    second = gesso.batch(write_sheet(sheet, *lines), out, redo="LUCK")
    assert [name for name, each in states(second).items() if each != "done"] == ["same"]
    assert [name for name in before if stamps(out)[name] == before[name]] == sorted(
        ["same.glb", "records/same.json"], key=list(before).index
    )
    assert (second.rows[1].seed, second.rows[3].seed != 5) == (first.rows[1].seed, True)
    assert {file.read_bytes() for file in (out / "replaced").iterdir()} == {b"an artist's work", before["words.glb"][1]}
    assert colour_of(out / "words.glb") == near(BLUE)

    # As if it had died between writing a record and moving the file, and in the middle of another row.
    before = stamps(out)
    for staging in (record(out, "shape")["staging"], "0badcafe-same"):
        (out / ".gesso" / staging).mkdir()
    (out / "shape.glb").rename(out / ".gesso" / record(out, "shape")["staging"] / "shape.glb")
    (out / ".gesso/0badcafe-same/same.glb").write_bytes(b"half")
    assert set(states(gesso.batch(sheet, out)).values()) == {"kept"}
    assert (stamps(out), [file.name for file in (out / ".gesso").iterdir()]) == (before, ["lock"])

    write_prop(tmp_path / "a.glb", "cone")
    assert gesso.batch(write_sheet(sheet, lines[3]), out).rows[0].seed == second.rows[3].seed


def test_a_change_in_a_file_that_the_input_refers_to_counts(tmp_path):
    scenes.add(material=scenes.textured("Wood", scenes.noise_image(tmp_path / "wood.png")))
    files.write(tmp_path / "a.gltf")
    jobs = [{"input": tmp_path / "a.gltf", "prompt": "red"}]
    gesso.batch(jobs, tmp_path / "out", **QUICK)
    assert states(gesso.batch(jobs, tmp_path / "out", check=True, **QUICK)) == {"a": "kept"}
    two_tone_disc().save(next(tmp_path.glob("a_textures/*.png")))
    assert states(gesso.batch(jobs, tmp_path / "out", check=True, **QUICK)) == {"a": "waiting"}


def test_objects_are_painted_as_copies_and_only_real_changes_count(tmp_path):
    table, props = scenes.add("plane", "Table", location=(5, 5, 0)), bpy.data.collections.new("Props")
    for name in ("Crate", "Lid"):
        props.objects.link(obj := scenes.add(name=name, location=(1, 0, 3 * (name == "Lid"))))
        obj.parent = table
    approved = scenes.paint(scenes.add(name="Approved"), "blue", views=2)
    jobs = [
        {"input": props, "prompt": "red", "preset": "unreal"},
        {"input": bpy.data.objects["Approved"], "recipe": approved},
    ]
    before = state()
    batch = gesso.batch(jobs, tmp_path, wait=False, size=64, views=2, refine=False)
    assert (batch.progress < 0.1, state()) == (True, before)
    bpy.data.objects["Lid"].data.vertices[0].co.x -= 1  # too late for this batch
    report = batch.result()
    assert ([file.name for file in report.files], batch.progress) == (["Props.glb", "Approved.glb"], 1)
    assert [file.name[:2] for file in (tmp_path / "Props_textures").iterdir()] == ["T_", "T_"]

    bpy.data.objects["Approved"].location.x, bpy.data.objects["Approved"].data.polygons[0].select = 9, False
    assert states(gesso.batch(jobs, tmp_path, check=True, **QUICK)) == {"Props": "waiting", "Approved": "kept"}
    scenes.shader(bpy.data.objects["Approved"].active_material).inputs["Roughness"].default_value = 0.1
    assert states(gesso.batch(jobs[1:], tmp_path, check=True, **QUICK)) == {"Approved": "waiting"}

    assert colour_of(tmp_path / "Approved.glb") == near(BLUE)
    found = {obj.name: tuple(obj.matrix_world.translation) for obj in files.read(tmp_path / "Props.glb")}
    assert found == {"Crate": (0, 0, 0), "Lid": (0, 0, 3)}


def test_a_check_lists_every_problem_and_touches_nothing(tmp_path):
    write_prop(tmp_path / "a.glb")
    (tmp_path / "cut.glb").write_bytes((tmp_path / "a.glb").read_bytes()[:200])
    (tmp_path / "broken.png").write_bytes(b"\x89PNG")
    painted = scenes.add(material=scenes.textured("Wet", strokes := bpy.data.images.new("Strokes", 8, 8)))
    strokes.pixels[0] = 0.5
    jobs = {
        "There is no file at": {"input": tmp_path / "none.glb"},
        "could not be read, and may be damaged": {"input": tmp_path / "cut.glb"},
        "would overwrite": {"name": "a"},
        'no image model named "nope"': {"model": "nope"},
        'Did you mean "seed"': {"sead": 1},
        "broken.png is damaged": {"mask": tmp_path / "broken.png"},
        'a prompt for "Lid"': {"prompts": {"Lid": "blue"}},
        "Only a .blend holds": {"takes": 2},
        "needs the encoder": {"input": None, "kind": "mesh"},
        "has unsaved changes": {"input": painted},
        "works on objects, not a int": {"input": 3},
        "None": {},
    }
    scheduler.backend.stop()
    before, usual = stamps(tmp_path), {"input": tmp_path / "a.glb", "prompt": "red"}
    report = gesso.batch(
        [usual | {"name": f"row{n}"} | job for n, job in enumerate(jobs.values())], tmp_path, check=True
    )
    for cause, row in zip(jobs, report.rows, strict=True):
        assert cause in str(row.error)
    assert (report.text, stamps(tmp_path), scheduler.backend.running) == ("1 to make, 11 failed.", before, False)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_users_text_stays_text_and_two_of_one_name_get_two_files(tmp_path):
    cube, nasty = scenes.add(), '<script>alert("x")</script>'
    jobs = [
        {"name": "../=cmd()", "prompt": f"red {nasty}"},
        {"name": "CMD()", "prompt": "blue"},
        {"name": nasty, "size": nasty},
    ]
    report = gesso.batch(jobs, out := tmp_path / "<b>" / "out", input=cube, **QUICK)
    assert report.files == [out / "cmd().glb", out / "CMD()_2.glb"]
    assert [colour_of(file) for file in report.files] == [near(RED), near(BLUE)]
    page = Page(report.page.read_text(encoding="utf-8"))
    assert ("script" in page.tags, page.text.count(nasty)) == (False, 3)
    assert sum(address.startswith("data:image/jpeg;base64,/9j/") for address in page.addresses) == 8
    assert all(
        each.startswith(("data:", "#")) or (out / each.replace("%28%29", "()")).is_file() for each in page.addresses
    )
    assert f"Seed {report.rows[0].seed}" in page.text


@pytest.mark.usefixtures("encoders")
def test_every_kind_of_row_is_made_and_grouped_by_its_models(tmp_path, monkeypatch):
    write_prop(tmp_path / "a.glb")
    two_tone_disc().save(tmp_path / "disc.png")
    lines = ["input,kind,prompt,name,triangles,count,iterations", "a.glb,,red,first.fbx", "disc.png,,,,200"]
    lines += ["a.glb,splats,,fit.spz,,300,0", "a.glb,,blue,second.blend", ",splats,splatted cup"]
    (tmp_path / "jobs.csv").write_text("\n".join(lines))
    requests, run = [], scheduler.backend.run
    monkeypatch.setattr(
        scheduler.backend, "run", lambda request: requests.append(type(request).__name__) or run(request)
    )
    report = gesso.batch(tmp_path / "jobs.csv", tmp_path / "out", **QUICK)
    assert [row.complaint for row in report.rows if row.error] == []
    assert [file.name for file in report.files] == [
        "first.fbx",
        "disc.glb",
        "fit.spz",
        "second.blend",
        "splatted_cup.ply",
    ]
    assert requests[:4] == ["SplatRequest", "TextureRequest", "TextureRequest", "ShapeRequest"]
    assert np.ptp(read_splats(report.files[2])[0].means, axis=0) == pytest.approx(2, abs=0.01)
    assert [colour_of(report.files[index]) for index in (0, 3)] == [near(RED), near(BLUE)]


def test_a_folder_takes_one_batch_at_a_time_and_no_later_gessos_records(tmp_path):
    (other := Folder(tmp_path)).claim()
    with pytest.raises(GessoError, match="Another batch is writing"):
        gesso.batch([{"prompt": "red"}], tmp_path)
    other.release()
    with pytest.raises(GessoError, match='no row named "x"'):
        gesso.batch([{"prompt": "red"}], tmp_path, redo=["x"])
    (tmp_path / "records").mkdir()
    (tmp_path / "records/a.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(GessoError, match="from a later Gesso"):
        other.record("a")


def test_the_panel_queues_cancels_and_retries(tmp_path):
    ui.register()
    try:
        settings = bpy.context.scene.gesso
        settings.size, settings.use_views, settings.views, settings.refine = "512", True, 2, False
        for name, settings.prompt in (("Slow", "endless"), ("Quick", "red")):
            scenes.add(name=name)
            bpy.ops.gesso.enqueue(kind="texture")
        assert not bpy.ops.gesso.run_batch.poll()
        bpy.context.scene.gesso_batch.output = str(tmp_path)
        bpy.ops.gesso.run_batch()
        batch = scheduler.tasks[scheduler.BATCH]
        until(lambda: batch.done or batch.rows[0].status.fraction > 0)
        bpy.ops.gesso.cancel_row(index=0)
        assert states(batch.result()) == {"Slow": "cancelled", "Quick": "done"}
        bpy.ops.gesso.retry()
        report = scheduler.tasks[scheduler.BATCH].result()
        assert states(report) == {"Slow": "done", "Quick": "kept"}
        asked = report.rows[1].record.recipe["options"]
        assert asked == json.loads(
            json.dumps(
                gesso.texture(
                    bpy.context.object, **settings.keywords() | {"seed": asked["seed"], "takes": None}
                ).recipe["options"]
            )
        )
    finally:
        ui.unregister()
