"""The denoiser as a `PartGenerator`."""

from collections.abc import Sequence

from gesso_backend.core.assemblies.proposals import PartInputs, PartProposal
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry.model import Model
from gesso_backend.models.part_diffusion.checkpoints import load_part_model
from gesso_backend.models.part_diffusion.sampler import PartSampler
from gesso_backend.runtime.failures import reading
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.runtime.offload import LoadedModel


class PartDiffusion(LoadedModel):
    def __init__(self, model: Model, models: ModelCache, _: Reporter) -> None:
        with reading(folder := model.paths()["base"]):
            self._model = load_part_model(folder)
        super().__init__([self._model.network.requires_grad_(False)], models.device)

    def propose_parts(self, inputs: Sequence[PartInputs], count: int, seed: int) -> list[list[PartProposal]]:
        return PartSampler(self._model, self.device).propose_parts(inputs, count, seed)
