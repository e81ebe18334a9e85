"""What the reference vectors of TRELLIS and TRELLIS.2 share: the rule for their weights, and their comparisons."""

import torch

from gesso_backend.models.trellis import checkpoints
from tests.support import named_weights

NETWORK, EXACT = 2e-4, 1e-5


def fill(network, without=""):
    """`without`: a prefix that the network's names have, and the checkpoint's lack."""
    named_weights.fill((name.removeprefix(without), tensor) for name, tensor in network.named_parameters())
    return network.eval()


def filled(description):
    return fill(checkpoints.build(description))


def assert_near(ours, theirs, tolerance=NETWORK):
    torch.testing.assert_close(ours.float().squeeze(), theirs.float().squeeze(), atol=tolerance, rtol=0)


def canonical(triangles):
    return sorted(min(each[turn:] + each[:turn] for turn in range(3)) for each in triangles.tolist())
