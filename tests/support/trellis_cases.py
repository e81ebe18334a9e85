"""What the reference vectors of TRELLIS and TRELLIS.2 share: the rule for their weights, and their comparisons."""

import zlib

import numpy as np
import torch

from gesso_backend.models.trellis import checkpoints

NETWORK, EXACT = 2e-4, 1e-5


@torch.no_grad()
def fill(network, without=""):
    """`without`: a prefix that the network's names have, and the checkpoint's lack."""
    for name, tensor in network.named_parameters():
        drawn = np.random.RandomState(zlib.crc32(name.removeprefix(without).encode())).uniform(-1, 1, tensor.shape)
        if name.endswith("bias"):
            values = 0.1 * drawn
        elif name.endswith("gamma") or tensor.ndim == 1:
            values = 1 + 0.2 * drawn
        else:
            values = drawn * np.sqrt(3 / np.prod(tensor.shape[1:]))
        tensor.copy_(torch.from_numpy(values))
    return network.eval()


def filled(description):
    return fill(checkpoints.build(description))


def assert_near(ours, theirs, tolerance=NETWORK):
    torch.testing.assert_close(ours.float().squeeze(), theirs.float().squeeze(), atol=tolerance, rtol=0)


def canonical(triangles):
    return sorted(min(each[turn:] + each[:turn] for turn in range(3)) for each in triangles.tolist())
