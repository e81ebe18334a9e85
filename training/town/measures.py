"""Measures of ground plans, each of which takes maps of classes in cells of 1 m."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.distance import jensenshannon
from torch import Tensor

from gesso_backend.core.data import Bytes
from gesso_backend.core.towns.ground_plans import BUILDING, CLASSES, STREETS

SQUARE, CROP = 512, 128  # metres
_LEAST_BLOCK = 12  # square metres


def crops(plan: Bytes, side: int, stride: int) -> Bytes:
    return np.lib.stride_tricks.sliding_window_view(plan, (side, side))[::stride, ::stride].reshape(-1, side, side)


def random_crops(plans: Bytes, count: int, rng: np.random.Generator) -> tuple[Bytes, NDArray[np.intp]]:
    """Of (plans, rows, columns), with the plan that each is from."""
    places = rng.integers((len(plans), plans.shape[1] - CROP + 1, plans.shape[2] - CROP + 1), size=(count, 3))
    return np.stack([plans[plan, row : row + CROP, column : column + CROP] for plan, row, column in places]), places[
        :, 0
    ]


def streets_joined(plan: Bytes) -> float:
    """The share of the street cells that lie in the largest 8-connected piece of their square."""
    shares = []
    for square in crops(plan, side := min(SQUARE, len(plan)), side):
        sizes = np.bincount(ndimage.label(np.isin(square, STREETS), np.ones((3, 3)))[0].ravel())[1:]
        shares.append(sizes.max() / sizes.sum() if len(sizes) else 0)
    return float(np.mean(shares))


def blocks_a_hectare(plan: Bytes) -> float:
    sizes = np.bincount(ndimage.label(plan == BUILDING)[0].ravel())[1:]
    return float((sizes >= _LEAST_BLOCK).sum() / plan.size * 1e4)


def edge_distance(plan: Bytes, real: Bytes) -> float:
    """The Jensen-Shannon divergence, in bits, between their counts of mixed 2 x 2 patterns, on every second cell."""

    def counts(classes: Bytes) -> NDArray[np.intp]:
        patterns = crops(classes[::2, ::2], 2, 1).reshape(-1, 4)
        mixed = patterns[patterns.min(1) != patterns.max(1)]
        return np.bincount(mixed @ len(CLASSES) ** np.arange(4), minlength=len(CLASSES) ** 4)

    return float(jensenshannon(counts(plan), counts(real), base=2) ** 2)


def seam_ratios(plans: Sequence[Bytes], seams: Sequence[int]) -> tuple[float, float]:
    """How often the class changes across those rows and columns, over how often it does across all the others.

    The second compares them only with the lines that lie as they do in the 8 m cells, whose borders show a little too.
    """
    changes = np.mean([(each[1:] != each[:-1]).mean(1) for plan in plans for each in (plan, plan.T)], 0)
    is_seam = np.isin(places := np.arange(1, len(changes) + 1), seams)
    is_alike = ~is_seam & np.isin(places % 8, places[is_seam] % 8)
    return changes[is_seam].mean() / changes[~is_seam].mean(), changes[is_seam].mean() / changes[is_alike].mean()


def likeness_to_training(plans: Sequence[Bytes], training: Sequence[Bytes], count: int = 16) -> Tensor:
    """For `count` built-up crops: the share of 8 m cells that agree with the likest training crop, however turned.

    Cells are street, building or neither, by the class at their corner.
    """

    def coarse(classes: Bytes) -> Tensor:
        cells = classes[..., ::8, ::8]
        street, built = np.isin(cells, STREETS), cells == BUILDING
        return torch.from_numpy(np.stack([street, built, ~street & ~built], -3)).float()

    queries = torch.cat([coarse(crops(plan, CROP, CROP)) for plan in plans])
    queries = queries[queries[:, :2].mean((2, 3)).amin(1) > 0.1]  # a bare field would match any other
    queries = queries[torch.linspace(0, len(queries) - 1, count).long().unique()]
    turned = torch.cat([each.rot90(turns, (2, 3)) for each in (queries, queries.mT) for turns in range(4)])
    agreeing = torch.stack([F.conv2d(coarse(plan)[None], turned).amax((0, 2, 3)) for plan in training]).amax(0)
    return agreeing.view(8, -1).amax(0) / (CROP // 8) ** 2


def frechet_distance(first: Tensor, second: Tensor) -> float:
    """Between the Gaussians that fit two sets of features, each (samples, channels)."""
    one, other = first.double().T.cov(), second.double().T.cov()
    cross = torch.linalg.eigvals(one @ other).real.clamp_min(0).sqrt().sum()
    return float((first.mean(0) - second.mean(0)).square().sum() + one.trace() + other.trace() - 2 * cross)


def mmd(first: Tensor, second: Tensor) -> float:
    """The squared maximum mean discrepancy, by a Gaussian kernel as wide as the median distance within `second`."""
    width = torch.pdist(second).median()

    def kernel(one: Tensor, other: Tensor) -> Tensor:
        return (-((torch.cdist(one, other) / width) ** 2) / 2).exp().mean()

    return float(kernel(first, first) + kernel(second, second) - 2 * kernel(first, second))
