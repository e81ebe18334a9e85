import pytest

from gesso.jobs import scheduler
from tests.support import scenes


@pytest.fixture(scope="package", autouse=True)
def stand_in_backend(stand_in_python):
    """One real backend process for all these tests, whose painter's pictures are known."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GESSO_PYTHON", stand_in_python)
        yield
        scheduler.shut_down()


@pytest.fixture(autouse=True)
def empty_scene():
    scenes.reset()
