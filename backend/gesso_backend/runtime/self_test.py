"""The self-test: the operations that an image model is made of, on the device, checked against the CPU."""

import platform
import sys
from importlib.metadata import version

import torch
from torch import Tensor
from torch.nn.functional import conv2d, scaled_dot_product_attention

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.messages import ProbeRequest, ProbeResult
from gesso_backend.core.progress import Reporter
from gesso_backend.runtime import attention, devices
from gesso_backend.runtime.model_cache import ModelCache

PEAK = "Last job's peak"
_PACKAGES = ("diffusers", "transformers", "peft", "huggingface-hub", "numpy")


@torch.inference_mode()
def run(_request: ProbeRequest, models: ModelCache, _reporter: Reporter) -> ProbeResult:
    device, dtype = models.device, devices.precision(models.device)
    values = torch.randn(32, 32, 16, 16, generator=torch.Generator().manual_seed(0))
    if not torch.allclose(_exercise(values.to(device, dtype)).float().cpu(), _exercise(values), atol=0.05):
        remedy = "Update the driver, or choose another build in Gesso's preferences."
        raise GessoError(Code.BACKEND, f"{models.description.name} computes wrong results.", remedy)
    xformers = "none"
    if sys.modules.get("xformers"):
        xformers = "used" if attention.uses_xformers(device, dtype) else "not used"
    free, total = devices.memory_gb(device)
    details = {
        "Backend's Python": f"{platform.python_version()}, {sys.executable}",
        "Packages": ", ".join([f"torch {torch.__version__}", *(f"{name} {version(name)}" for name in _PACKAGES)]),
        "xformers": xformers,
        "Device": f"{models.description.name} ({device}), in {str(dtype).removeprefix('torch.')}",
        "Device's memory": f"{free:.1f} of {total:.1f} GB free",
        "System's memory": "{:.1f} of {:.1f} GB free".format(*devices.memory_gb(torch.device("cpu"))),
    }
    if models.last_peak_gb is not None:
        details[PEAK] = f"{models.last_peak_gb:.2f} GB"
    return ProbeResult(models.description, details)


def _exercise(values: Tensor) -> Tensor:
    features = conv2d(values, values[..., :3, :3] / 17, padding=1)  # 17: the root of the inputs to one output
    return scaled_dot_product_attention(features, features, features) @ (values / 16)
