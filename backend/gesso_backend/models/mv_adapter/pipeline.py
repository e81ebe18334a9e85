"""MV-Adapter as a `MultiViewGenerator`. It holds only its own weights, and runs in the UNet of its base."""

from collections.abc import Callable
from functools import partial

import torch
from safetensors import safe_open
from torch import Tensor

from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry.hub_repos import HubRepo
from gesso_backend.core.registry.model import Model
from gesso_backend.models.mv_adapter.conditioning import control_picture, reference_picture
from gesso_backend.models.mv_adapter.network import MultiViewNetwork
from gesso_backend.models.mv_adapter.sampling import denoising_steps, guidance_branches
from gesso_backend.models.protocols import AdaptableDenoiser, MultiViewInputs
from gesso_backend.runtime.failures import finite, reading
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.runtime.offload import LoadedModel


class MVAdapter(LoadedModel):
    base: AdaptableDenoiser

    def __init__(self, model: Model, models: ModelCache, reporter: Reporter) -> None:
        source, dtype, tensors = model.parts["multi_view"], models.precision(model.denoiser), {}
        assert isinstance(source, HubRepo)
        self._file = model.paths()["multi_view"] / source.files[0]
        # One by one and not mapped, since the file is in float32 and twice as large as what is kept.
        with reading(self._file), safe_open(self._file, "pt", backend="pread") as file:
            for name in file.offset_keys():
                reporter.check_cancelled()
                tensors[name] = file.get_tensor(name).to(dtype)
        self.network = MultiViewNetwork.from_tensors(tensors, model.settings.reads_picture, self._file)
        super().__init__([self.network], models.device)

    def generate(
        self, inputs: MultiViewInputs, generator: torch.Generator, on_step: Callable[[Callable[[], Tensor]], None]
    ) -> Tensor:
        base, size = self.base, inputs.views[0].size
        self.network.require_fit(base.unet, self._file)

        def noise(count: int) -> Tensor:
            """Drawn on the CPU, so that a seed means the same on every device."""
            side = size // base.vae_scale_factor
            return torch.randn(count, base.channels, side, side, generator=generator, device="cpu").to(self.device)

        latents, reference = noise(len(inputs.views)), None
        if inputs.picture:
            reference = base.encode(reference_picture(inputs.picture, size)[None].to(self.device), noise(1))
        control = torch.stack([control_picture(view) for view in inputs.views])
        prompts = base.encode_prompts([inputs.negative_prompt, inputs.prompt])
        branches = guidance_branches(base, self.network, control, prompts, reference, ref_scale=inputs.picture_weight)
        clean = latents
        for clean, _ in denoising_steps(base, self.network, latents, branches, inputs.guidances, inputs.solver_order):
            on_step(partial(base.decode_preview, finite(clean)))
        return finite(base.decode(clean))
