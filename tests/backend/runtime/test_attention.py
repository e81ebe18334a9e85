"""Attention in slices, and by xformers. A stand-in takes xformers' place, since the real one needs a GPU."""

import sys
import types
from dataclasses import replace

import numpy as np
import pytest
import torch
from diffusers.models import attention_dispatch
from torch.nn.functional import scaled_dot_product_attention

from gesso_backend.core.messages import ProbeRequest
from gesso_backend.core.progress import Reporter
from gesso_backend.runtime import attention
from gesso_backend.server.runner import JobRunner
from tests.support import jobs
from tests.support.accelerator import simulated
from tests.support.painting import texels
from tests.support.small_views import shrink_views

QUERY, KEY, VALUE = torch.randn(3, 1, 2, 32, 8, generator=torch.Generator().manual_seed(0))
MASK = torch.ones(32, 32, dtype=torch.bool).tril()


@pytest.fixture
def slices(monkeypatch):
    """The number of queries in each call that slicing makes."""
    counts, attend = [], attention.SlicedAttention.attend

    class Counting(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, _, args=(), kwargs=None):
            if function is scaled_dot_product_attention:
                counts.append(args[0].shape[-2])
            return function(*args, **kwargs or {})

    def counted(*args, **kwargs):
        with Counting():
            return attend(*args, **kwargs)

    monkeypatch.setattr(attention.SlicedAttention, "attend", counted)
    return counts


@pytest.mark.parametrize(
    ("args", "kwargs", "expected"),
    [
        ((QUERY, KEY, VALUE), {}, [8] * 4),
        ((), {"query": QUERY, "key": KEY, "value": VALUE, "scale": 0.1}, [8] * 4),
        ((QUERY, KEY), {"value": VALUE}, [8] * 4),
        ((QUERY, KEY, VALUE, None, 0.0, False), {}, [8] * 4),
        ((QUERY, KEY, VALUE, MASK), {}, []),
        ((QUERY, KEY, VALUE, None, 0.0, True), {}, []),
    ],
)
def test_unmasked_attention_is_sliced_however_it_is_called(monkeypatch, slices, args, kwargs, expected):
    monkeypatch.setattr(attention, "_MOST_SCORES", 8 * 2 * 32)
    with attention.SlicedAttention():
        result = scaled_dot_product_attention(*args, **kwargs)
    assert slices == expected
    assert torch.allclose(result, scaled_dot_product_attention(*args, **kwargs), atol=1e-6)


def painted(runner):
    request = jobs.request("red brick")
    return texels(runner.run(replace(request, options=replace(request.options, seed=1, views=2)), Reporter()))


def test_a_job_slices_where_attention_is_not_fused_and_paints_the_same(home, monkeypatch, slices):
    shrink_views(monkeypatch)
    monkeypatch.setattr(attention, "_MOST_SCORES", 2**12)
    with simulated("cuda"):
        expected = painted(JobRunner())
    assert not slices
    with simulated("mps"):
        assert np.abs(painted(JobRunner()) - expected).mean() < 0.5
    assert slices


@pytest.fixture
def xformers(home, monkeypatch):
    """Its `fault` gives what is added to the result."""

    def attend(query, key, value, attn_bias=None, p=0.0, scale=None, **_):
        stand_in.calls += 1
        heads_first = (part.transpose(1, -2) for part in (query, key, value))
        result = scaled_dot_product_attention(*heads_first, scale=scale).transpose(1, -2)
        return result + stand_in.fault()

    stand_in = types.SimpleNamespace(memory_efficient_attention=attend, calls=0, fault=lambda: 0)
    stand_in.ops = stand_in
    JobRunner().run(ProbeRequest(), Reporter())  # whose first job would hide the stand-in, as not importable
    shrink_views(monkeypatch)
    with simulated():
        stand_in.expected = painted(JobRunner())
    monkeypatch.setitem(sys.modules, "xformers", stand_in)
    monkeypatch.setattr(attention_dispatch, "xops", stand_in)
    attention.uses_xformers.cache_clear()
    yield stand_in
    attention.uses_xformers.cache_clear()


def no_kernel():
    raise NotImplementedError("No operator found")


@pytest.mark.parametrize(("fault", "used"), [(lambda: 0, True), (lambda: 1, False), (no_kernel, False)])
def test_xformers_is_used_if_it_computes_right(xformers, fault, used):
    xformers.fault = fault
    with simulated():
        runner = JobRunner()
        assert np.abs(painted(runner) - xformers.expected).mean() < 0.5
        assert runner.run(ProbeRequest(), Reporter()).details["xformers"] == ("used" if used else "not used")
    assert (xformers.calls > 10) == used


def test_torch_takes_the_attention_for_which_xformers_has_no_kernel(xformers):
    xformers.fault = no_kernel
    with attention.XformersAttention():
        result = scaled_dot_product_attention(QUERY, KEY, VALUE)
    assert xformers.calls == 1
    assert torch.allclose(result, scaled_dot_product_attention(QUERY, KEY, VALUE))


def test_a_broken_xformers_is_hidden(monkeypatch, tmp_path):
    (tmp_path / "xformers.py").write_text("raise OSError('undefined symbol')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "xformers", raising=False)
    attention.hide_broken_xformers()
    assert sys.modules.pop("xformers") is None
