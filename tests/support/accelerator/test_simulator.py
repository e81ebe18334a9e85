"""The simulated GPU refuses what real ones refuse, and allows what they allow."""

import numpy as np
import pytest
import torch

from tests.support.accelerator import simulated
from tests.support.accelerator.mode import Card
from tests.support.accelerator.rules import Refused

KINDS = ["cuda", "mps", "xpu"]


class Forgetful(torch.autograd.Function):
    @staticmethod
    def forward(_, values):
        return 2 * values

    @staticmethod
    def backward(_, slopes):
        return slopes * torch.full((3,), 2.0)


FAULTS = {
    "sum": (lambda x: x + torch.ones(3), "two devices"),
    "view": (lambda x: x[None].T[:, 0] * torch.from_numpy(np.ones(3, np.float32)), "two devices"),
    "join": (lambda x: torch.stack([x[0], torch.tensor(1.0)]), "two devices"),
    "into a number": (lambda x: torch.tensor(1.0).add_(x[0]), "two devices"),
    "index": (lambda x: torch.ones(3)[x.long()], "two devices"),
    "index_select": (lambda x: x.index_select(0, torch.tensor([0])), "two devices"),
    "masked assignment": (lambda x: x.__setitem__(x > 0, torch.ones(3)), "two devices"),
    "layer": (lambda x: torch.nn.Linear(3, 3)(x), "two devices"),
    "backward": (lambda x: Forgetful.apply(x.requires_grad_()).sum().backward(), "two devices"),
    "numpy": (lambda x: x.numpy(), "numpy cannot"),
    "array": (lambda x: np.asarray(x), "numpy cannot"),
    "processor's generator": (lambda x: torch.randn(3, generator=torch.Generator(), device=x.device), "generator"),
    "in place": (lambda x: x.normal_(generator=torch.Generator()), "generator"),
    "device's generator": (lambda x: torch.randn(3, generator=torch.Generator(x.device)), "generator"),
    "integer pooling": (lambda x: torch.nn.functional.avg_pool2d(x.long()[None, None], 1), "not implemented"),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_refused(kind, fault):
    operation, message = FAULTS[fault]
    with simulated(kind), pytest.raises(Refused, match=message):
        operation(torch.ones(3, device=kind))


@pytest.mark.parametrize(
    ("operation", "message"),
    [
        (lambda x: x.double(), "float64"),
        (lambda x: x.cumsum(0, dtype=torch.float64), "float64"),
        (lambda x: torch.tensor(np.ones(3), device=x.device), "float64"),
        (lambda x: torch.from_numpy(np.ones(3)).to(x.device), "float64"),
        (lambda x: (x.long() << 25).unique(), "above 2"),
        (lambda x: torch.unique_consecutive(x.int() << 25), "above 2"),
    ],
)
def test_only_metal_refuses_doubles_and_large_unique(operation, message):
    with simulated("cuda"):
        assert operation(torch.ones(3, device="cuda")).is_cuda
    with simulated("mps"), pytest.raises(Refused, match=message):
        operation(torch.ones(3, device="mps"))


def test_two_cards_are_two_devices():
    with simulated("cuda", Card(), Card()), pytest.raises(Refused, match="cuda:0 and cuda:1"):
        torch.ones(1, device="cuda") + torch.ones(1, device="cuda:1")


@pytest.mark.parametrize("kind", KINDS)
def test_what_a_gpu_allows_is_allowed(kind):
    with simulated(kind):
        values = torch.arange(3.0).to(kind) * torch.tensor(2.0)
        values[:1] = torch.ones(1)
        picked = values[torch.tensor([0, 2])]
        assert (picked.device, picked.cpu().numpy().tolist()) == (torch.device(kind, 0), [1, 4])
        assert values.long().unique().tolist() == [1, 2, 4]


@pytest.mark.parametrize(
    ("operation", "waits"),
    [
        (lambda x: x[x > 0], 1),
        (lambda x: x[[0, 1]], 1),
        (lambda x: x.cpu(), 1),
        (lambda x: x.tolist(), 1),
        (lambda x: bool(x[0]), 1),
        (lambda x: x.nonzero(), 1),
        (lambda x: x.new_tensor([1]), 1),
        (lambda x: torch.ones(3).to(x), 1),
        (lambda x: torch.ones(3).to(x.device, non_blocking=True), 0),
        (lambda x: x[x.long()][1:].where(x[1:] > 0, 2).repeat_interleave(2), 0),
        (lambda x: torch.ones(3).tolist(), 0),
    ],
)
def test_waits_are_counted(operation, waits):
    with simulated() as gpu:
        operation(torch.ones(3, device="cuda"))
    assert gpu.waits.total() == waits


def test_memory_is_counted_given_back_and_limited():
    with simulated("cuda", Card(gigabytes=1e-6)):
        values = torch.ones(200, device="cuda")
        assert (values[:10].is_cuda, torch.cuda.memory_allocated()) == (True, 800)
        with pytest.raises(torch.OutOfMemoryError):
            values + 1
        del values
        assert (torch.cuda.memory_allocated(), torch.cuda.max_memory_allocated()) == (0, 800)
