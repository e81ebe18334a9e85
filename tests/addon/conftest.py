import shutil

import pytest

from gesso import ui
from gesso.jobs import scheduler
from gesso_backend.core.registry import catalogue
from tests.support import random_models, random_shape_generators, scenes


@pytest.fixture(scope="package", autouse=True)
def stand_in_backend(stand_in_python):
    """One real backend process for all these tests, whose image model's pictures are known."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GESSO_PYTHON", stand_in_python)
        yield
        scheduler.shut_down()


@pytest.fixture(autouse=True)
def empty_scene():
    scenes.reset()
    scheduler.tasks.clear()  # they outlast a file, and the sidebar would show those of earlier tests


@pytest.fixture
def registered():
    ui.register()
    yield
    ui.unregister()


@pytest.fixture
def marigold():
    """Only so that it counts as installed: the backend has a stand-in."""
    random_models.install_small_marigold()
    yield
    shutil.rmtree(catalogue.model("marigold").paths()["base"])


@pytest.fixture
def encoders():
    """Likewise."""
    for name in ("minilm", "dinov2-small"):
        random_shape_generators.pretend_installed(name)
    yield
    for name in ("minilm", "dinov2-small"):
        shutil.rmtree(catalogue.model(name).parts["base"].own_folder, ignore_errors=True)


@pytest.fixture
def depth_estimator():
    """Likewise."""
    random_shape_generators.pretend_installed("moge2")
    yield
    shutil.rmtree(catalogue.model("moge2").parts["base"].own_folder)
