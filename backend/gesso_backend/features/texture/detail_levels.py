"""How close the views of the detail pass go. The panel asks too, so this needs only numpy."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.features.texture.spec import TextureOptions

MAX_VIEWS = 600  # for detail. With SDXL they take 7 GB of the system's memory

_USUAL_SIZE = TextureOptions.definitions()["size"].default
_UNASKED_VIEWS = 12  # at less than half the steps, so they add about half to the least that a job costs
_IMPLIED_VIEWS = 160  # where a density or a large size asks for detail
_NEW_IN_A_FRAME = 0.8**2  # the share that its neighbours do not cover
_RUNG = math.sqrt(2)  # between the widths of frame that are considered
_RUNGS_A_LEVEL = 3  # a model adds detail well to a picture that is enlarged about so much
_LEAST_ZOOM, _LEAST_UNASKED_ZOOM = 1.2, 1.8


@dataclass(frozen=True)
class DetailLevel:
    width: float  # of its frames
    textures: list[int]
    fewest_views: float  # as on a plane


@dataclass(frozen=True)
class TextureAreas:
    """For each texture."""

    sizes: Sequence[int]
    areas: NDArray[np.float64]
    uv_areas: NDArray[np.float64]

    @property
    def texels(self) -> NDArray[np.float64]:
        """The mean side of one, in space."""
        return np.sqrt(self.areas.clip(1e-20) / self.uv_areas.clip(1e-20)) / self.sizes


def is_implied(options: TextureOptions, sizes: Sequence[int]) -> bool:
    return options.detail is None and bool(options.density or max(sizes) > _USUAL_SIZE)


def most_views(options: TextureOptions, sizes: Sequence[int]) -> int:
    if options.detail is not None:
        return MAX_VIEWS
    return _IMPLIED_VIEWS if is_implied(options, sizes) else _UNASKED_VIEWS


def choices(
    options: TextureOptions, textures: TextureAreas, view_size: int, overall_width: float
) -> Iterator[list[DetailLevel]]:
    """Lists of levels, each from coarse to fine. The first goes furthest, and a `detail` that is given has no other."""
    if options.detail == 0 or not len(used := np.flatnonzero(textures.areas * textures.uv_areas > 0)):
        return
    areas, widths = textures.areas[used], textures.texels[used] * view_size / (options.detail or 1)
    anchor = float(widths[areas.argmax()])  # the largest surface gets just its own width
    rungs = np.rint(np.log(widths / anchor) / math.log(_RUNG)).astype(int)
    widest = overall_width / (_LEAST_UNASKED_ZOOM if options.detail is None else _LEAST_ZOOM)
    last = math.floor(math.log(widest / anchor, _RUNG))
    for finest in range(rungs.min(), last + 1):
        levels, ends = [], rungs.clip(finest)
        for rung in range(last, finest - 1, -1):
            if (own := (ends <= rung) & ((rung - ends) % _RUNGS_A_LEVEL == 0)).any():
                width = anchor * _RUNG**rung
                levels.append(DetailLevel(width, used[own].tolist(), areas[own].sum() / (_NEW_IN_A_FRAME * width**2)))
        fewest = sum(level.fewest_views for level in levels)
        if fewest <= most_views(options, textures.sizes):
            yield levels
        if options.detail is not None:
            raise too_many(options.detail, fewest)


def too_many(detail: float, views: float) -> GessoError:
    """views: the least that it would take."""
    views = max(views, MAX_VIEWS)
    cause = f"Detail {detail:g} would take over {views:,.0f} close views, and the limit is {MAX_VIEWS}."
    enough = detail * math.sqrt(MAX_VIEWS / (3 * views))  # a curved surface takes up to three times the least
    return GessoError(Code.OPTION, cause, f"Lower Detail to {enough:.2g}, or lower the size or the density.")
