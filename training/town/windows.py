"""Random windows of the training plans at one scale, and the noise that hides their cells."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gesso_backend.core.towns.ground_plans import BRIDGE, BUILDING, FIELD, GRASS, ROAD, STYLES, WATER
from gesso_backend.models.pyramid_diffusion.network import ScaleConfig
from gesso_backend.models.pyramid_diffusion.tokens import shrink, to_tokens
from training.rng import Rng
from training.town.patches import Patches

STRAIGHT_RUN = 8  # cells
COARSER_FAULTS = 0.1  # at most this share of the coarser cells is wrong, as a sampled plan's are


class ScaleWindows:
    def __init__(self, patches: Patches, config: ScaleConfig, rng: Rng) -> None:
        self.config, self.rng = config, rng
        self.styles = torch.from_numpy(patches.styles).long().to(rng.device)
        plans = [
            to_tokens(torch.from_numpy(classes), torch.from_numpy(heights)).to(rng.device)
            for classes, heights in zip(patches.classes, patches.heights, strict=True)
        ]
        self._side = len(plans[0])
        # A coarse cell is kept for every second metre, so that windows need not start on one grid.
        cells = filter(None, (config.cell, config.coarser_cell))
        self._plans = {cell: torch.stack([shrink(plan, cell, 2) for plan in plans]) for cell in cells}

    def draw(self, count: int) -> tuple[Tensor, Tensor | None, Tensor]:
        """Clean tokens, the coarser scale's with some faults, and styles. Windows are flipped and turned at random."""
        rng, config = self.rng, self.config
        metres = config.window * config.cell
        patches, corners = (
            rng.below(len(self.styles), count),
            2 * rng.below((self._side - metres) // 2 + 1, 2, count, 1),
        )
        flipped, transposed = rng.chance(0.5, 2, count, 1), rng.chance(0.5, count, 1, 1)

        def crop(cell: int) -> Tensor:
            offsets = torch.arange(0, metres, cell, device=rng.device)
            rows, columns = (corners + offsets.flip(0).where(flipped, offsets)) // min(cell, 2)
            tokens = self._plans[cell][patches[:, None, None], rows[:, :, None], columns[:, None]]
            return tokens.mT.where(transposed, tokens)

        coarser = self._with_faults(crop(config.coarser_cell)) if config.coarser_cell else None
        return crop(config.cell), coarser, self.styles[patches]

    def usual_layouts(self) -> dict[str, list[float]]:
        """For each style that the plans have, the median of its windows, without the emptiest quarter."""
        tokens, _, styles = self.draw(4096)
        layouts, usual = layouts_of(tokens), {}
        for style in styles.unique().tolist():
            own = layouts[styles == style]
            built_up = own[own[:, 0] >= own[:, 0].quantile(0.25)]
            usual[STYLES[style]] = [round(share, 3) for share in built_up.median(0).values.tolist()]
        return usual

    def styles_with_heights(self) -> list[str]:
        """Those in which most of what is built has a known height."""
        plans = {style: self._plans[self.config.cell][self.styles == style] for style in self.styles.unique().tolist()}
        return [STYLES[style] for style, own in plans.items() if (own > BUILDING).sum() > (own == BUILDING).sum()]

    def _with_faults(self, tokens: Tensor) -> Tensor:
        rates = self.rng.uniform(-COARSER_FAULTS / 2, COARSER_FAULTS, len(tokens), 1, 1)
        neighbours = tokens.roll(1, 1).where(self.rng.chance(0.5, *tokens.shape), tokens.roll(-1, 2))
        return neighbours.where(self.rng.chance(rates, *tokens.shape), tokens)


def layouts_of(tokens: Tensor) -> Tensor:
    """(windows, len(LAYOUT)). "Straight" is a share of the road: that which runs along an axis."""
    roads = ((tokens == ROAD) | (tokens == BRIDGE)).float()
    runs = sum((F.avg_pool2d(roads, shape, 1) == 1).sum((1, 2)) for shape in ((1, STRAIGHT_RUN), (STRAIGHT_RUN, 1)))
    straight = runs / roads.sum((1, 2)).clamp_min(1)
    covers = tokens >= BUILDING, roads, tokens == WATER, (tokens >= GRASS) & (tokens <= FIELD)
    built, road, water, green = (cover.float().mean((1, 2)) for cover in covers)
    return torch.stack([built, road, straight, water, green], 1)


def shown_cells(tokens: Tensor, rng: Rng) -> Tensor:
    """Which cells the network sees: those that the noise has spared, and those that sampling would be given."""
    count, side, _ = tokens.shape
    # A plan is settled while few of its cells show, so most windows are nearly all masked.
    spared = rng.chance(0.95 * rng.uniform(0, 1, count, 1, 1) ** 2.5, *tokens.shape)

    # Strips along any of the four sides stand for earlier windows, and for the town around a region that is redone.
    places = torch.arange(side, device=rng.device)
    depths = rng.below(side // 2, 4, count, 1) * rng.chance(0.3, 4, count, 1)
    rows, columns = (places < depths[:2]) | (places >= side - depths[2:])
    strips = rows[:, :, None] | columns[:, None]

    # The roads and the water within a few blobs stand for what an artist draws.
    blobs = F.interpolate(rng.normal(count, 1, 4, 4), (side, side), mode="bilinear")[:, 0] > 0.3
    drawn = blobs & ((tokens == ROAD) | (tokens == WATER)) & rng.chance(0.12, count, 1, 1)
    return spared | strips | drawn
