"""Calls in lockstep, and the layers that they borrow."""

from contextlib import contextmanager
from functools import partial
from unittest import mock

import pytest
import torch
from torch import nn

from gesso_backend.runtime import offload, uploads
from gesso_backend.runtime.lockstep import PerCall, in_lockstep, wait_for_others
from gesso_backend.runtime.offload import LayerOffloader
from tests.support.accelerator import simulated

LAYER = 40_000  # bytes
CUDA = torch.device("cuda")


@pytest.fixture(autouse=True)
def small_layers_are_large(monkeypatch):
    monkeypatch.setattr(offload, "_LARGE_LAYER", 100)


def offloaded_network(layers=6):
    torch.manual_seed(0)
    network = nn.Sequential(*(nn.Linear(100, 100, bias=False) for _ in range(layers))).requires_grad_(False)
    inputs = torch.randn(5, 1, 100)
    expected = [network(each) for each in inputs]
    return network, LayerOffloader([network], CUDA), inputs.to(CUDA), expected


@pytest.mark.parametrize(("together", "waves"), [(1, 5), (2, 3), (5, 1), (8, 1)])
def test_each_offloaded_layer_is_copied_once_for_the_calls_that_have_room(together, waves):
    with simulated() as gpu:
        network, offloader, inputs, expected = offloaded_network()
        offloader.keep(2.01 * LAYER / 1e9)
        offloader.together, gpu.uploaded = together, 0
        results = in_lockstep(partial(network, each) for each in inputs)
        assert gpu.uploaded == waves * 4 * LAYER
        assert gpu.card().peak < 3.2 * LAYER
        assert all(torch.equal(ours.cpu(), theirs) for ours, theirs in zip(results, expected, strict=True))


def test_calls_that_take_different_paths_all_end():
    with simulated():
        network, offloader, inputs, _ = offloaded_network()
        offloader.together, parts = 8, [network[:2], network[4:], network, network[::-1], network[:0]]
        alone = [part(inputs[0]) for part in parts]
        assert all(map(torch.equal, in_lockstep(partial(part, inputs[0]) for part in parts), alone))


def test_a_layer_keeps_its_own_weights_while_the_layers_inside_it_run():
    class Scaled(nn.Module):
        def __init__(self):
            super().__init__()
            self.scale, self.inner = nn.Parameter(torch.ones(100)), nn.Linear(100, 100)

        def forward(self, features):
            return self.inner(features) * self.scale

    with simulated() as gpu, torch.no_grad():
        offloader = LayerOffloader([network := Scaled()], CUDA)
        assert network(torch.ones(100, device=CUDA)).is_cuda
        offloader.release_borrowed()
        assert gpu.card().held == 0


def test_each_call_has_its_own_value_of_a_shared_attribute():
    class Shared:
        number = PerCall(0)

    def call(number):
        shared.number = number
        wait_for_others(8)
        return shared.number

    shared = Shared()
    assert (in_lockstep(partial(call, number) for number in (1, 2, 3)), shared.number) == ([1, 2, 3], 0)


def test_a_failure_ends_the_calls_that_wait():
    ended = []

    def call(number):
        try:
            wait_for_others(3)
            if number == 1:
                raise torch.OutOfMemoryError
            wait_for_others(3)
        finally:
            ended.append(number)

    with pytest.raises(torch.OutOfMemoryError):
        in_lockstep(partial(call, number) for number in range(5))
    assert ended == [1, 0, 2]


class LateStream:
    """As slow as CUDA allows: a copy on it holds NaN until its event is waited for."""

    def __init__(self):
        self.pending, self.events, self.copied = [], [], 0

    @contextmanager
    def as_current(self, _):
        def note(target, source, non_blocking):
            assert (source.pinned, non_blocking) == (True, True)
            self.pending.append((target.fill_(torch.nan), source))

        with mock.patch.object(torch.Tensor, "copy_", note):
            yield

    def record_event(self):
        event, self.pending = self.pending, []
        self.events.append(event)
        return event

    def wait_stream(self, _):
        pass

    def wait_event(self, event):
        while event:
            target, source = event.pop()
            self.copied += target.copy_(source).nbytes


def pinned(tensor):
    (copy := tensor.clone()).pinned = True
    return copy


def test_prefetching_copies_ahead_from_the_second_pass_on_and_never_hands_out_an_unfinished_copy(monkeypatch):
    stream = LateStream()
    monkeypatch.setenv("GESSO_PREFETCH", "1")
    monkeypatch.setattr(uploads, "_AHEAD", 2 * LAYER)
    monkeypatch.setattr(torch.Tensor, "pin_memory", pinned)
    streams = {"Stream": lambda _: stream, "current_stream": lambda _: stream, "stream": stream.as_current}
    with simulated() as gpu, mock.patch.multiple(torch.cuda, **streams):
        network, offloader, inputs, expected = offloaded_network()
        gpu.uploaded = 0
        for each, theirs in zip(inputs, expected, strict=True):
            assert torch.equal(network(each).cpu(), theirs)
        assert (gpu.uploaded, stream.copied) == (7 * LAYER, 23 * LAYER)
        assert network[::-1](inputs[0]).isfinite().all(), "an order that it did not expect"
        assert gpu.card().peak < 3.2 * LAYER
        offloader.release_borrowed()
        assert not any(stream.events)
        assert gpu.card().held == inputs.nbytes


def test_nothing_is_prefetched_unless_that_is_asked_for(monkeypatch):
    monkeypatch.delenv("GESSO_PREFETCH", raising=False)
    assert type(uploads.streaming_uploader(CUDA)) is uploads.Uploader
