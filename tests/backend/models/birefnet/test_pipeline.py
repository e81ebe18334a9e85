import onnxruntime
from PIL import Image

from gesso_backend.core.registry import catalogue
from gesso_backend.runtime.model_cache import ModelCache
from tests.support import random_shape_generators


def test_it_runs_without_the_arena_that_would_double_its_memory(home, monkeypatch):
    random_shape_generators.install_red_remover()
    run, arenas = onnxruntime.InferenceSession.run, []

    def watched(session, *arguments):
        arenas.append(session.get_session_options().enable_cpu_mem_arena)
        return run(session, *arguments)

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", watched)
    assert ModelCache().get(catalogue.model("birefnet")).remove_background(
        Image.new("RGB", (8, 8), "red")
    ).getextrema() == (255, 255)
    assert arenas == [False]
