import pytest

from benchmarks.assets import SHARED
from gesso.jobs import scheduler


@pytest.fixture(scope="package", autouse=True)
def shared_meshes():
    if not (SHARED / "assets/meshes").is_dir():
        pytest.skip("needs other people's meshes, in ../shared")


@pytest.fixture(scope="module", autouse=True)
def own_backend():
    yield
    scheduler.shut_down()
