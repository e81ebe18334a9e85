"""An image model's noise schedule, from its folder or from the marks in its single file."""

from pathlib import Path
from typing import Any

import numpy as np
from diffusers import DDIMScheduler
from torch import Tensor

from gesso_backend.core.registry.headers import read_shapes
from gesso_backend.models.protocols import NoiseLevel
from gesso_backend.models.solver import LEAST_ALPHA
from gesso_backend.models.stable_diffusion import recognition
from gesso_backend.models.stable_diffusion.architectures import SCHEDULE
from gesso_backend.runtime.failures import reading

_MOST_FEW_STEPS = 12
_LAST_TIMESTEP = 0.25  # of a step


class Scheduler(DDIMScheduler):
    """With few steps its timesteps are trailing, whatever the model's own spacing.

    Four leading steps would start at 751 and pass pure noise off as a picture. Lightning, Turbo and Hyper-SD are
    trained on trailing ones, and neither a checkpoint nor a LoRA says whether it is one of those.
    """

    def set_timesteps(self, num_inference_steps: int, device: Any = None) -> None:
        own = self.config.timestep_spacing
        if num_inference_steps <= _MOST_FEW_STEPS:
            self.register_to_config(timestep_spacing="trailing")
        super().set_timesteps(num_inference_steps, device)
        self.timesteps: Tensor = self.timesteps[:num_inference_steps]  # rounding gives some trailing ones one too many
        self.register_to_config(timestep_spacing=own)


def noise_levels(scheduler: DDIMScheduler, steps: int, own_spacing: bool) -> list[NoiseLevel]:
    """Without its own spacing, and unless the steps are few, they suit a solver of order 2.

    Those start at the noisiest. The last step only takes x0, and loses the detail that is still under the noise.
    So they end near 0, but not so near that the step before would be far longer than the others in log SNR.
    """
    scheduler.set_timesteps(steps)
    timesteps, count = scheduler.timesteps.tolist(), scheduler.config.num_train_timesteps
    if not own_spacing and steps > _MOST_FEW_STEPS:
        timesteps = np.linspace(count - 1, _LAST_TIMESTEP * count / steps, steps).round().astype(int).tolist()
    signals = scheduler.alphas_cumprod[timesteps].clamp_min(LEAST_ALPHA**2).tolist()
    return [NoiseLevel(t, signal**0.5, (1 - signal) ** 0.5) for t, signal in zip(timesteps, signals, strict=True)]


def load_scheduler(base: Path, trailing: bool) -> Scheduler:
    """`trailing` is for any number of steps. The library may list a checkpoint from before its kind was refused."""
    with reading(base):
        if base.is_dir():
            config = Scheduler.load_config(base / "scheduler", local_files_only=True)
            recognition.refuse_foreign_scheduler(config, base.name)
        else:
            marks = read_shapes(base)  # a single file tells its schedule by a few small tensors
            recognition.refuse_foreign_marks(marks, base.name)
            prediction = "v_prediction" if "v_pred" in marks else "epsilon"
            config = SCHEDULE | {"prediction_type": prediction, "rescale_betas_zero_snr": "ztsnr" in marks}
    if trailing or config.get("rescale_betas_zero_snr"):
        config |= {"timestep_spacing": "trailing"}
    return Scheduler.from_config(config)
