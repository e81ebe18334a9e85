"""The paint on a surface so far, independent of any UV layout. All colours are linear."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn.functional import avg_pool2d, interpolate

from gesso_backend.geometry.surface import Points, Surface
from gesso_backend.texturing.blending import Layer, blend, reproject

SHARP = 24  # the power of quality at which the best view leads, with seams a few degrees wide
_SOFT = 2
_TONE_CELLS = 16  # across a view; anything finer than a cell or two is detail
_SAMPLES = 40_000
_NEIGHBOURS = 6
_NORMAL_DISTANCE = 0.03  # a normal's opposite counts as twice this far away, where the surface spans 2


class Canvas:
    def __init__(
        self,
        surface: Surface,
        layers: Sequence[Layer] = (),
        lenders: Points | None = None,
        beneath: Callable[[Points], Tensor] | None = None,
    ) -> None:
        """An unseen point shows what is `beneath`, or else borrows from the `lenders`, which are all by default."""
        self.surface, self.layers, self.lenders, self._beneath = surface, list(layers), lenders, beneath

    def add(self, layer: Layer) -> None:
        self.layers.append(layer)
        vars(self).pop("_painted", None)

    def colours(self, points: Points) -> tuple[Tensor, Tensor]:
        """Colours (points, channels) and their quality, which is 0 where no view saw the point."""
        colours, quality = blend(self.layers, points, SHARP)
        if (unseen := quality == 0).any():
            colours[unseen] = (self._beneath or self._borrow)(points[unseen])
        return colours, quality

    def _borrow(self, points: Points) -> Tensor:
        tree, colours = self._painted
        ranks = range(1, min(_NEIGHBOURS, tree.n) + 1)
        # Exact searches are slow from deep inside a mesh, where it matters least which neighbour answers.
        distances, nearest = tree.query(_features(points), ranks, eps=1.0, workers=-1)
        weights = 1 / (distances**2 + 1e-10)
        borrowed = np.einsum("pn,pnc->pc", weights / weights.sum(1, keepdims=True), colours[nearest])
        return torch.tensor(borrowed, dtype=torch.float32, device=self.surface.device)

    @cached_property
    def _painted(self) -> tuple[KDTree, NDArray[np.float32]]:
        samples = self.lenders or self.surface.points(*self.surface.scatter(_SAMPLES))
        colours, quality = blend(self.layers, samples, SHARP)
        if not quality.any():  # the views so far are edge-on to a sheet, or too wide to catch anything
            colours, quality = colours + 0.2, quality + 1
        return KDTree(_features(samples[quality > 0])), colours[quality > 0].cpu().numpy()


def _features(points: Points) -> NDArray[np.float32]:
    return torch.cat([points.positions, _NORMAL_DISTANCE * points.normals], 1).cpu().numpy()


def match_tones(layers: Sequence[Layer]) -> list[Layer]:
    """Give every layer the broad tones of all the layers' mean, so that a sharp blend of them shows no seams.

    The bake then has its low frequencies from every view and its high frequencies from the best.
    """
    matched = []
    for layer in layers:
        mask = layer.view.mask[None].float()
        change = _blur((reproject(layers, layer, _SOFT) - layer.image) * mask) / _blur(mask).clamp_min(1e-6)
        matched.append(layer.showing(layer.image + change))
    return matched


def _blur(image: Tensor) -> Tensor:
    size = image.shape[-1]
    cells = avg_pool2d(avg_pool2d(image[None], max(size // (2 * _TONE_CELLS), 1)), 3, 1, 1)
    return interpolate(cells, size, mode="bilinear")[0]
