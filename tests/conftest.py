import atexit
import os
import sys

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Keeps the tests away from the models, logs and settings of whoever runs them."""
    for name in ("GESSO_HOME", "HF_HUB_CACHE", "BLENDER_USER_RESOURCES"):
        os.environ[name] = str(tmp_path_factory.mktemp(name.lower()))
    os.environ.pop("GESSO_PYTHON", None)


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("GESSO_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def stand_in_python(tmp_path_factory):
    from tests.support.launcher import write_launcher

    return write_launcher(tmp_path_factory.mktemp("stand-in"))


def pytest_sessionfinish(exitstatus):
    """bpy 4.5 hangs at exit while anything still refers to it, as a failed test's traceback can."""
    if "bpy" in sys.modules:
        atexit.register(_exit_now, exitstatus)


def _exit_now(status):
    sys.stdout.flush()
    os._exit(status)
