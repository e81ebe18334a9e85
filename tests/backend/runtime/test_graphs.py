"""CUDA graphs and compiled blocks must give what the plain path gives."""

from functools import partial

import pytest
import torch
from torch._dynamo.utils import counters

from gesso_backend.core.registry import catalogue
from gesso_backend.models.stable_diffusion import denoiser
from gesso_backend.models.trellis import sampler
from gesso_backend.models.trellis.sparse import Voxels
from gesso_backend.runtime import memory
from gesso_backend.runtime.graphs import Graphs
from gesso_backend.runtime.model_cache import ModelCache
from tests.backend.models.trellis.test_sampler import CASES, THREE_GUIDED_STEPS
from tests.support import ROOT, random_models
from tests.support.accelerator.graphs import RecordedGraph, capturing
from tests.support.trellis_cases import filled
from tests.support.vectors import read_case

CUDA = torch.device("cuda")


@pytest.fixture
def with_and_without(monkeypatch):
    """Gives what some work makes without graphs, and with them."""
    monkeypatch.setattr(torch.cuda, "CUDAGraph", RecordedGraph)
    monkeypatch.setattr(torch.cuda, "graph", capturing)
    monkeypatch.setattr(RecordedGraph, "replays", 0)
    for module in (denoiser, sampler):
        monkeypatch.setattr(module, "Graphs", lambda _, allowed: Graphs(CUDA, allowed))

    def both(work):
        plain = work()
        assert not RecordedGraph.replays
        monkeypatch.setenv("GESSO_CUDA_GRAPHS", "1")
        return plain, work()

    return both


@torch.inference_mode()
def predictions(models, name):
    """Three steps each of two views and of one, in turn, with other inputs at every step."""
    model, generator = models.get(catalogue.model(name)), torch.Generator().manual_seed(0)
    found = []
    for level, prompt in zip(model.noise_schedule(3), ("brick", "moss", "gold"), strict=True):
        for count in (2, 1):
            depths = torch.rand(count, 64, 64, generator=generator)
            conditions = [denoiser.ViewCondition(depth, *model.encode_prompts(["", prompt])) for depth in depths]
            found.append(model.predict(torch.randn(count, 4, 8, 8, generator=generator), level, conditions, 5)[0])
    return torch.cat(found)


@pytest.mark.parametrize("name", ["sd15", "sdxl"])
def test_an_image_model_replays_each_shape_with_new_inputs(home, with_and_without, monkeypatch, name):
    random_models.install_small(name)
    monkeypatch.setattr(ModelCache, "precision", lambda *_: torch.float32)
    monkeypatch.setattr(memory, "plan", lambda *_: memory.MemoryPlan(torch.inf, 2, tiled=False))
    models = ModelCache()
    assert torch.equal(*with_and_without(partial(predictions, models, name)))
    assert RecordedGraph.replays == 4
    monkeypatch.setattr(memory, "plan", lambda *_: memory.MemoryPlan(0, 2, tiled=False))
    predictions(models, name)
    assert RecordedGraph.replays == 4, "offloaded weights move, so no graph may hold them"


@pytest.mark.parametrize("name", CASES)
@torch.no_grad()
def test_a_flow_replays_all_but_its_first_step(with_and_without, name):
    case, data = read_case(ROOT / f"tests/{name}.json")
    flow = filled(case)
    if "coords" in data:
        flow = partial(flow, **{"cells": data["coords"]} if "2" in name else {"voxels": Voxels(data["coords"])})
    condition = sampler.FlowCondition([data["cond"]], torch.zeros_like(data["cond"][:, :1]))
    assert torch.equal(*with_and_without(partial(sampler.sample, flow, data["x"], condition, THREE_GUIDED_STEPS)))
    assert RecordedGraph.replays == 2


def test_the_stand_in_refuses_a_wait_as_cuda_does(with_and_without):
    def twice():
        graphs = Graphs(CUDA)
        return [graphs.run(torch.nonzero, torch.ones(2)) for _ in range(2)]

    with pytest.raises(AssertionError, match="waits for the device"):
        with_and_without(twice)


@pytest.mark.slow
def test_compiled_blocks_predict_the_same(home, monkeypatch):
    random_models.install_small("sd15")
    plain = predictions(models := ModelCache(), "sd15")
    monkeypatch.setenv("GESSO_COMPILE", "1")
    counters.clear()
    torch.testing.assert_close(predictions(models, "sd15"), plain, atol=1e-3, rtol=1e-3)
    assert counters["stats"]["unique_graphs"] and counters["inductor"] and not counters["graph_break"]
