"""The pyramid as a `PlanGenerator`."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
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
_ROWS = 32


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
    given, shape = inputs.given, inputs.given.classes.shape
    strips = [slice(row, row + _ROWS) for row in range(0, shape[0], _ROWS)]
    tokens = torch.empty(shape, dtype=torch.uint8)
    for rows in strips:
        tokens[rows] = to_tokens(torch.tensor(given.classes[rows]), torch.tensor(given.heights[rows]) * has_heights)
    tokens = sample_pyramid([scale.network for scale in scales], samplings, tokens, conditions, device, advance)
    plan = GroundPlan(classes_of(tokens).numpy(), np.empty(shape, np.uint8))
    for rows in strips:
        plan.heights[rows] = np.where(given.classes[rows] == UNDECIDED, heights_of(tokens[rows]), given.heights[rows])
    return plan
