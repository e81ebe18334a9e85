"""The pyramid as a `PlanGenerator`."""

from collections.abc import Callable, Mapping, Sequence

import torch

from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry.model import Model
from gesso_backend.core.towns.ground_plans import STYLES, UNDECIDED, GroundPlan
from gesso_backend.models.protocols import PlanInputs
from gesso_backend.models.pyramid_diffusion.checkpoints import Scale, load_scales
from gesso_backend.models.pyramid_diffusion.network import LAYOUT
from gesso_backend.models.pyramid_diffusion.pyramid import PyramidConditions, sample_pyramid
from gesso_backend.models.pyramid_diffusion.sampler import MaskedSampling
from gesso_backend.models.pyramid_diffusion.tokens import classes_of, heights_of, to_tokens
from gesso_backend.runtime.failures import reading
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.runtime.offload import LoadedModel

SAMPLINGS = {  # by the scale's cell
    8: MaskedSampling(steps=80, polishing_steps=2, temperature=0.92, remasking=0.25),
    2: MaskedSampling(steps=16, polishing_steps=1, temperature=1.0, remasking=0.4),
    1: MaskedSampling(steps=3, polishing_steps=1, temperature=0.8, remasking=0.3),
}


class PyramidDiffusion(LoadedModel):
    def __init__(self, model: Model, models: ModelCache, _: Reporter) -> None:
        with reading(folder := model.paths()["base"]):
            self._scales = load_scales(folder)
        super().__init__([scale.network.requires_grad_(False) for scale in self._scales], models.device)

    def generate_plan(self, inputs: PlanInputs, advance: Callable[[float], None]) -> GroundPlan:
        return sample_plan(self._scales, SAMPLINGS, inputs, self.device, advance)


def sample_plan(
    scales: Sequence[Scale],
    samplings: Mapping[int, MaskedSampling],
    inputs: PlanInputs,
    device: torch.device,
    advance: Callable[[float], None] = lambda _: None,
) -> GroundPlan:
    has_heights = inputs.style in scales[0].styles_with_heights
    layout = dict(zip(LAYOUT, scales[0].layouts[inputs.style], strict=True))
    layout["built"] *= inputs.density
    layout["straight"] = layout["straight"] if inputs.grid is None else inputs.grid
    conditions = PyramidConditions(STYLES.index(inputs.style), list(layout.values()), has_heights, inputs.seed)

    # In strips, since the bands take 8 bytes a cell on the way. The model never saw a height in the other styles.
    classes, heights = torch.tensor(inputs.given.classes), torch.tensor(inputs.given.heights) * has_heights
    given = torch.cat([to_tokens(*strips) for strips in zip(classes.split(64), heights.split(64), strict=True)])
    # Windows go from the top left. So that a town grows from what exists, that is turned to come first.
    is_given = inputs.given.classes != UNDECIDED
    flips = [axis for axis in (0, 1) if is_given.take(-1, axis).sum() > is_given.take(0, axis).sum()]
    networks = [scale.network for scale in scales]
    tokens = sample_pyramid(networks, samplings, given.flip(flips), conditions, device, advance).flip(flips)
    plan = GroundPlan(classes_of(tokens).numpy(), torch.cat([*map(heights_of, tokens.split(64))]).numpy())
    plan.heights[is_given] = inputs.given.heights[is_given]
    return plan
