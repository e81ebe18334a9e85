"""Where a depth map jumps, and the depth at its pixels' corners on either side.

It works on disparity, the inverse of depth, in which a plane is linear. Maps are (rows, columns), from the top.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import ndimage

from gesso_backend.features.relief.triangulation import Grid

_SLOPE_WINDOW = 9  # pixels. An edge may be blurred over fewer than half of them
_SNAP_WINDOW = 5  # pixels
_LEANING = 0.1  # of the threshold: a step that is part of an edge's blur
_SMALLEST_PIECE = 6  # pixels
_AROUND = (np.s_[:-1, :-1], np.s_[:-1, 1:], np.s_[1:, :-1], np.s_[1:, 1:])  # each corner's pixels, in a padded map


def filled(values: Grid, known: NDArray[np.bool_]) -> Grid:
    """Each pixel that is not known takes the value of the nearest that is."""
    if known.all() or not known.any():
        return values
    return values[tuple(ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True))]


def resampled(disparity: Grid, shape: tuple[int, int], threshold: float) -> Grid:
    """Linearly, except across an edge or the sky's outline, where the disparity is 0."""
    factors = np.divide(shape, disparity.shape)
    nearest, linear = (ndimage.zoom(disparity, factors, order=n, mode="nearest", grid_mode=True) for n in (0, 1))
    return np.where(abs(linear - nearest) <= min(threshold, 0.1) / 2 * nearest, linear, nearest)


@dataclass(frozen=True)
class CutDepth:
    disparity: Grid
    valid: NDArray[np.bool_]
    across: NDArray[np.bool_]  # (rows, columns - 1): whether a pixel is joined to the one on its right
    down: NDArray[np.bool_]  # (rows - 1, columns): and to the one below

    @classmethod
    def of(cls, disparity: Grid, threshold: float) -> Self:
        """Pixels that would float between two surfaces, as a model's blurred edges do, join one of the two."""
        valid = disparity > 0
        cut = cls._cut(filled(disparity, valid), valid, threshold)
        ramps = _on_a_ramp(disparity, cut.across, threshold) | _on_a_ramp(disparity.T, cut.down.T, threshold).T
        cut = cls._cut(_snapped(cut.disparity, valid & ~ramps, valid & ramps), valid, threshold)
        return cls._cut(filled(cut.disparity, valid & ~cut._specks()), valid, threshold)

    @classmethod
    def _cut(cls, disparity: Grid, valid: NDArray[np.bool_], threshold: float) -> Self:
        return cls(disparity, valid, _joins(disparity, valid, threshold), _joins(disparity.T, valid.T, threshold).T)

    def _specks(self) -> NDArray[np.bool_]:
        graph = np.zeros(2 * np.array(self.valid.shape) - 1, bool)
        graph[::2, ::2], graph[::2, 1::2], graph[1::2, ::2] = self.valid, self.across, self.down
        labels = ndimage.label(graph)[0][::2, ::2]
        return np.bincount(labels.ravel())[labels] < _SMALLEST_PIECE

    def corners(self) -> tuple[Grid, NDArray[np.int8]]:
        """For the four pixels around each corner, in reading order: their surface's disparity there, and a label.

        Both are (4, rows + 1, columns + 1). Pixels that are joined share the label. Without a surface, they are NaN
        and -1. A pixel beyond the border counts as the one inside.
        """
        valid = np.stack([np.pad(self.valid, 1, "edge")[pixel] for pixel in _AROUND])
        across = np.pad(np.pad(self.across, ((1, 1), (0, 0)), "edge"), ((0, 0), (1, 1)), constant_values=True)
        down = np.pad(np.pad(self.down, ((0, 0), (1, 1)), "edge"), ((1, 1), (0, 0)), constant_values=True)
        labels = np.where(valid, np.arange(4)[:, None, None], -1).astype(np.int8)
        joins = {(0, 1): across[:-1], (1, 3): down[:, 1:], (2, 3): across[1:], (0, 2): down[:, :-1]}
        for (one, other), joined in [*joins.items()] * 3:
            labels[[one, other]] = np.where(joined, np.minimum(labels[one], labels[other]), labels[[one, other]])

        own, slopes = self.disparity, (_slopes(self.disparity.T, self.down.T).T, _slopes(self.disparity, self.across))
        reached = np.empty(labels.shape)
        for number, pixel in enumerate(_AROUND):
            lower, further = 0.5 - number // 2, 0.5 - number % 2  # from the pixel's centre to the corner
            value = np.maximum(own + lower * slopes[0] + further * slopes[1], own / 2)
            reached[number] = np.pad(value, 1, constant_values=np.nan)[pixel]
        inside, means = ~np.isnan(reached), np.full(labels.shape, np.nan)
        for number in range(4):
            same = (labels == labels[number]) & inside
            np.divide(reached.sum(0, where=same), same.sum(0), out=means[number], where=valid[number])
        return means, labels


def _joins(disparity: Grid, valid: NDArray[np.bool_], threshold: float) -> NDArray[np.bool_]:
    """Along the rows. A step that only continues the slope around it, as on the ground far away, is no edge."""
    steps = np.diff(disparity)
    slopes = ndimage.median_filter(steps, (1, _SLOPE_WINDOW), mode="mirror")
    allowed = threshold * np.minimum(disparity[:, :-1], disparity[:, 1:])
    return valid[:, :-1] & valid[:, 1:] & (np.minimum(abs(steps), abs(steps - slopes)) <= allowed)


def _on_a_ramp(disparity: Grid, joined: NDArray[np.bool_], threshold: float) -> NDArray[np.bool_]:
    """Pixels that lie between their neighbours in the row and are cut from both, and those beside them that lean."""
    steps, cuts = (np.pad(each, ((0, 0), (1, 1))) for each in (np.diff(disparity), ~joined))
    before, after = steps[:, :-1], steps[:, 1:]
    leaning = (before * after > 0) & (np.minimum(abs(before), abs(after)) > _LEANING * threshold * disparity)
    return leaning & ndimage.maximum_filter(leaning & cuts[:, :-1] & cuts[:, 1:], 3)


def _snapped(disparity: Grid, kept: NDArray[np.bool_], stray: NDArray[np.bool_]) -> Grid:
    """Each stray pixel takes the value that is closest to its own, among those that are kept around it."""
    padded = np.pad(np.where(kept, disparity, np.inf), _SNAP_WINDOW // 2, constant_values=np.inf)
    around = sliding_window_view(padded, (_SNAP_WINDOW, _SNAP_WINDOW))[stray].reshape(-1, _SNAP_WINDOW**2)
    closest = around[np.arange(len(around)), abs(around - disparity[stray][:, None]).argmin(1)]
    snapped = disparity.copy()
    snapped[stray] = np.where(np.isfinite(closest), closest, disparity[stray])
    return snapped


def _slopes(disparity: Grid, joined: NDArray[np.bool_]) -> Grid:
    """Along the rows: the gentler of the steps to the neighbours that a pixel is joined to."""
    steps = np.pad(np.where(joined, np.diff(disparity), np.inf), ((0, 0), (1, 1)), constant_values=np.inf)
    return np.nan_to_num(np.where(abs(steps[:, :-1]) < abs(steps[:, 1:]), steps[:, :-1], steps[:, 1:]), posinf=0)
