"""The weights of the reference vectors, which are made from each tensor's name and shape."""

import zlib

import numpy as np
import torch


@torch.no_grad()
def fill(named_tensors):
    for name, tensor in named_tensors:
        drawn = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, tensor.shape)
        if name.endswith("bias"):
            values = 0.1 * drawn
        elif name.endswith("gamma") or tensor.ndim == 1:
            values = 1 + 0.2 * drawn
        else:
            values = drawn * np.sqrt(3 / np.prod(tensor.shape[1:]))
        tensor.copy_(torch.from_numpy(values))
