from pathlib import Path

import pytest

from benchmarks import assets
from gesso.jobs import scheduler
from tests.quality import small_starter
from tests.support import made_assets, scenes
from tests.support.launcher import write_launcher

FOLDERS = {".glb": "meshes", ".png": "images", ".ply": "splats", ".splat": "splats", ".spz": "splats"}


@pytest.fixture(scope="session")
def made_folder(tmp_path_factory):
    """Laid out as ../shared is."""
    return tmp_path_factory.mktemp("made")


@pytest.fixture
def asset(request, made_folder, monkeypatch):
    """The path of the file of that name, where the benchmarks find it too. The scene is empty."""
    name = request.param
    if name in made_assets.NAMES:
        monkeypatch.setattr(assets, "SHARED", made_folder)
    path = assets.SHARED / "assets" / FOLDERS[Path(name).suffix] / name
    if not path.is_file():
        if name not in made_assets.NAMES:
            pytest.skip("needs other people's files, in ../shared")
        made_assets.write(path)
    scenes.reset()
    return path


@pytest.fixture
def is_made(asset):
    return asset.name in made_assets.NAMES


@pytest.fixture(scope="session")
def small_starter_python(tmp_path_factory):
    return write_launcher(tmp_path_factory.mktemp("small-starter"), small_starter.START_UP)


@pytest.fixture
def starter(is_made, small_starter_python, monkeypatch):
    """It paints made assets in small views, here and in the backend, and other people's at its own settings."""
    if is_made:
        small_starter.shrink(monkeypatch)
        monkeypatch.setenv("GESSO_PYTHON", small_starter_python)


@pytest.fixture
def stand_in(stand_in_python, monkeypatch):
    monkeypatch.setenv("GESSO_PYTHON", stand_in_python)


@pytest.fixture(scope="module", autouse=True)
def own_backend():
    yield
    scheduler.shut_down()
