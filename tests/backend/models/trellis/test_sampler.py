"""Batching the branches and keeping the conditions' keys must change nothing but the work."""

from collections import Counter
from dataclasses import replace
from functools import partial

import pytest
import torch

from gesso_backend.models.trellis import sampler
from gesso_backend.models.trellis.layers import ConditionTokens
from gesso_backend.models.trellis.sampler import FlowCondition, FlowSampling, sample
from gesso_backend.models.trellis.sparse import Voxels
from gesso_backend.runtime import attention
from tests.support import ROOT
from tests.support.trellis_cases import assert_near, filled
from tests.support.vectors import read_case
from tests.test_trellis_vectors import test_a_case_matches_upstream as check_case

THREE_GUIDED_STEPS = FlowSampling(3, 2, (0, 1), 1)
CASES = [f"trellis_vectors/small_{name}_flow" for name in ("ss", "slat")]
CASES += [f"trellis2_vectors/small_{name}_flow" for name in ("ss", "shape")]


@pytest.mark.parametrize("name", CASES)
@torch.no_grad()
def test_two_pictures_and_the_negative_share_a_pass_until_they_are_too_large(name, monkeypatch):
    case, data = read_case(ROOT / f"tests/{name}.json")
    flow = network = filled(case)
    if "coords" in data:
        flow = partial(network, **{"cells": data["coords"]} if "2" in name else {"voxels": Voxels(data["coords"])})
    condition = FlowCondition([data["cond"], data["cond"][:, 2:].flip(2)], torch.zeros_like(data["cond"][:, :1]))
    calls, block = Counter(), network.blocks[-1]
    block.mlp.register_forward_hook(lambda *_: calls.update(["passes"]))
    block.cross_attn.to_kv.register_forward_hook(lambda *_: calls.update(["keys"]))

    together = sample(flow, data["x"], condition, THREE_GUIDED_STEPS)
    assert calls == {"passes": 3, "keys": 3}
    calls.clear()
    assert_near(sample(flow, data["x"], replace(condition, saves_memory=True), THREE_GUIDED_STEPS), together, 5e-5)
    assert calls == {"passes": 9, "keys": 7}
    calls.clear()
    monkeypatch.setattr(sampler, "_MOST_CELLS_AT_ONCE", 1)
    monkeypatch.setattr(sampler, "_MOST_TOKENS_KEPT", 1)
    assert_near(sample(flow, data["x"], condition, THREE_GUIDED_STEPS), together, 5e-5)
    assert calls == {"passes": 9, "keys": 7}


@torch.no_grad()
def test_the_samples_of_a_batch_stay_apart():
    """As the starter is scored."""
    case, data = read_case(ROOT / f"tests/{CASES[0]}.json")
    flow, latents, tokens = filled(case), *(torch.cat([data[name], data[name].flip(-1)]) for name in ("x", "cond"))
    both = flow(latents, data["t"], [ConditionTokens(tokens), ConditionTokens(-tokens)])
    assert_near(both[1, 0], flow(latents[:1], data["t"], [ConditionTokens(-tokens[:1])]), 1e-5)
    assert_near(both[0, 1], flow(latents[1:], data["t"], [ConditionTokens(tokens[1:])]), 1e-5)


def test_padded_windows_are_attended_in_slices_where_no_kernel_is_fused(monkeypatch):
    path, calls = ROOT / "tests/trellis_vectors/small_gs_dec.json", []

    class Noting(attention.SlicedAttention):
        def attend(self, *args, **named):
            calls.append(named)
            return super().attend(*args, **named)

    monkeypatch.setattr(attention, "_MOST_SCORES", 2**12)
    with Noting():
        check_case(path)
    assert len(calls) == read_case(path)[0]["args"]["num_blocks"]
