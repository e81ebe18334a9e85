import atexit
import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import settings

from gesso_backend.core import paths
from gesso_backend.core.registry.manifest import manifest
from tests.support import ROOT
from tests.support.launcher import write_launcher

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


def pytest_configure(config):
    """Keeps the tests away from the models, logs and Blender profile of whoever runs them, before bpy is imported."""
    folder = tempfile.TemporaryDirectory(prefix="gesso-tests-")
    config.add_cleanup(folder.cleanup)
    os.environ.update(paths.separate_blender_profile(Path(folder.name)))
    os.environ.update(GESSO_HOME=f"{folder.name}/home", HF_HUB_CACHE=f"{folder.name}/hub")
    os.environ.pop("GESSO_PYTHON", None)


def pytest_collection_modifyitems(items):
    """The many short files go last, so that the processes that share the work end together."""
    items.sort(key=lambda item: item.path.is_relative_to(ROOT / "tests/backend"))


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("GESSO_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    return tmp_path / "home"


@pytest.fixture
def small_views(monkeypatch):
    """The large families paint at 64 pixels."""
    for name in ("sd15", "sdxl", "sdxl-fast"):
        spec = manifest().models[name]
        monkeypatch.setitem(manifest().models, name, replace(spec, settings=replace(spec.settings, view_size=64)))


@pytest.fixture(scope="session")
def stand_in_python(tmp_path_factory):
    return write_launcher(tmp_path_factory.mktemp("stand-in"))


def pytest_sessionfinish(exitstatus):
    """bpy 4.5 hangs at exit while anything still refers to it, as a failed test's traceback can."""
    if "bpy" in sys.modules:
        atexit.register(_exit_now, exitstatus)


def _exit_now(status):
    sys.stdout.flush()
    os._exit(status)
