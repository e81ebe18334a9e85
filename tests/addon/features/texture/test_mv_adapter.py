"""MV-Adapter from Blender, on small random weights."""

import bpy
import pytest

from gesso.cli import main
from gesso.features.texture import expectation
from gesso.jobs import scheduler
from gesso_backend.core.device import Device
from gesso_backend.core.registry import catalogue
from gesso_backend.features.texture.spec import TextureOptions
from tests.support import files, random_mv_adapter, scenes
from tests.support.generated_shapes import two_tone_disc
from tests.support.launcher import write_launcher
from tests.support.servers import Hub, Storage

SMALL_VIEWS = "import pytest, tests.support.small_views as views; views.shrink_views(pytest.MonkeyPatch())"


@pytest.fixture
def hub(tmp_path, home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("GESSO_HOME", str(tmp_path / "published"))
        random_mv_adapter.install_small(*random_mv_adapter.NAMES)
        published = {
            f"/{source.repository}/resolve/{source.revision}/{name}": (source.own_folder / name).read_bytes()
            for model in random_mv_adapter.NAMES
            for source in catalogue.model(model).sources
            for name in source.files
        }
    scheduler.shut_down()
    with Storage(published) as storage, Hub(storage) as hub:
        for name in ("HF_HUB_OFFLINE", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy", "NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("GESSO_PYTHON", write_launcher(tmp_path / "python", SMALL_VIEWS))
        yield hub
        scheduler.shut_down()


@pytest.mark.usefixtures("home")
def test_the_panel_expects_its_six_views():
    random_mv_adapter.install_small("mv-adapter")
    Device("cuda", "A card", 12, 2).remember()
    cube = scenes.add("cube")
    guesses = [expectation.expected([cube], TextureOptions("oak", name, detail=0)) for name in ("auto", "sdxl")]
    assert [guess.partition(",")[0] for guess in guesses] == ["About 6 views", "About 8 views"]


@pytest.mark.slow
@pytest.mark.usefixtures("hub")
def test_both_models_are_downloaded_and_paint_a_glb(tmp_path, capfd):
    scenes.add("monkey")
    bpy.ops.wm.save_as_mainfile(filepath=str(source := tmp_path / "monkey.blend"))
    two_tone_disc().save(picture := tmp_path / "disc.png")
    for name, words in (("mv-adapter", ["--prompt=a monkey"]), ("mv-adapter-picture", [f"--reference={picture}"])):
        assert main(["models", "get", name, "--yes"]) == 0
        output = tmp_path / f"{name}.glb"
        assert (
            main(["texture", str(source), *words, f"--model={name}", "--size=128", "--seed=1", "-o", str(output)]) == 0
        )
        assert f"(model {name}, seed 1)" in capfd.readouterr().out
        (obj,) = files.read(output)
        assert scenes.surface_colours(obj)[1].std(0).min() > 1
