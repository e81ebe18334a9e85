"""The buttons and functions that look after the backend and the models."""

import bpy
import pytest

import gesso
from gesso import ui
from gesso.client import library
from gesso.features.texture.ui.panel import GESSO_OT_generate
from gesso.jobs import scheduler
from gesso_backend.core import paths
from gesso_backend.core.device import Device
from tests.client.test_library import lora
from tests.support.own_models import save
from tests.support.scenes import RED, add, colour, near, paint, state
from tests.support.waiting import gone, until


@pytest.fixture(autouse=True)
def registered():
    ui.register()
    yield
    bpy.context.preferences.system.use_online_access = False
    ui.unregister()


def endless(*_):
    while True:
        yield


def test_nothing_is_downloaded_while_online_access_is_off(home):
    assert not bpy.ops.gesso.get_model.poll()
    for download in (gesso.backend.set_up, lambda: gesso.models.get("sd15")):
        with pytest.raises(gesso.GessoError, match="online access is off"):
            download()
    assert not home.exists()


def test_a_download_outlives_the_open_file_and_can_be_cancelled(home, monkeypatch):
    monkeypatch.setattr(library, "download", endless)
    bpy.context.preferences.system.use_online_access = True
    bpy.ops.gesso.get_model(name="sd15")
    (task,) = scheduler.tasks.values()
    bpy.ops.wm.read_homefile(use_empty=True)
    assert not task.done
    for obstructed in (lambda: gesso.models.get("sd15"), lambda: gesso.models.remove("sd15"), gesso.backend.remove):
        with pytest.raises(gesso.GessoError, match="Wait for"):
            obstructed()
    bpy.ops.gesso.end_task(subject=gesso.models.subject("sd15"))
    assert task.error.code == "cancelled"


@pytest.mark.parametrize("name", ["trellis2", "recommended"])
def test_a_licence_is_accepted_only_in_so_many_words(home, monkeypatch, name):
    """An operator that a script runs shows no dialog."""
    monkeypatch.setattr(library, "download", endless)
    Device("cuda", "A card", 12, 2).remember()
    bpy.context.preferences.system.use_online_access = True
    with pytest.raises(gesso.GessoError, match="bars military"):
        gesso.models.get(name, wait=False)
    with pytest.raises(RuntimeError, match="bars military"):
        bpy.ops.gesso.get_model(name=name)
    assert not scheduler.tasks
    bpy.ops.gesso.get_model(name=name, accept_licence=True)
    with pytest.raises(gesso.GessoError, match="a download may be using it"):
        gesso.models.remove("trellis2")
    bpy.ops.gesso.end_task(subject=gesso.models.subject(name))


def test_free_gpu_and_disabling_in_mid_job_end_the_backend():
    paint(cube := add())
    pid = scheduler.backend.process.pid
    assert bpy.ops.gesso.free_gpu() == {"FINISHED"}
    assert until(lambda: gone(pid))

    before, job = state(), paint(cube, "endless", steps=150, wait=False)
    until(lambda: job.progress > 0)
    assert not bpy.ops.gesso.free_gpu.poll()
    pid = scheduler.backend.process.pid
    ui.unregister()
    ui.register()
    assert (job.cancelled, state(), until(lambda: gone(pid))) == (True, before, True)
    assert colour(cube) == near(RED)


def test_typing_a_prompt_starts_the_backend_and_a_scripts_assignment_does_not():
    scheduler.backend.stop()
    bpy.context.scene.gesso.prompt = "r"
    assert not scheduler.backend.running
    window = bpy.context.window_manager.windows[0]
    with bpy.context.temp_override(window=window, area=window.screen.areas[0]):
        bpy.context.scene.gesso.prompt = "re"
        process = scheduler.backend.process
        bpy.context.scene.gesso.prompt = "red"
    paint(add())
    assert scheduler.backend.process is process


def test_a_lora_goes_from_the_library_to_the_request(home, tmp_path):
    add()
    settings = bpy.context.scene.gesso
    with pytest.raises(RuntimeError, match="The library has no LoRA"):
        bpy.ops.gesso.add_lora()
    gesso.models.add(save(lora(768), tmp_path / "ink.safetensors"))
    bpy.ops.gesso.add_lora()
    settings.prompt, settings.loras[0].file, settings.loras[0].weight = "moss", "ink", 0.7
    assert settings.keywords()["loras"] == {"ink": 0.7}
    assert 'The LoRA "ink" is for SD1.5, and does not fit Starter' in GESSO_OT_generate.why_disabled(bpy.context)
    bpy.ops.gesso.remove_model(name="ink")
    assert 'There is no LoRA named "ink"' in GESSO_OT_generate.why_disabled(bpy.context)


def test_the_data_folder_can_be_chosen(monkeypatch, tmp_path):
    monkeypatch.delenv("GESSO_HOME")
    monkeypatch.setattr(paths, "_default_home", lambda: tmp_path / "usual")
    bpy.ops.gesso.choose_home(directory=str(tmp_path / "Große Platte"))
    assert paths.home() == tmp_path / "Große Platte"
    gesso.backend.set_data_folder(None)
    assert paths.home() == tmp_path / "usual"
