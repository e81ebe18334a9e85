"""Stable Diffusion 1.5 and XL with a depth ControlNet, and the starter, which is a very small one."""

from dataclasses import replace

from gesso_backend.core.registry.families import DenoiserSettings, Family, ModelTask

_STARTER = Family(
    "starter",
    "the starter",
    (ModelTask.VIEW_DENOISER,),
    f"{__package__}.loading:load",
    ("float16", "bfloat16", "float32"),
    stays_loaded=True,
    settings=DenoiserSettings,
)
_LARGE = replace(_STARTER, tasks=(*_STARTER.tasks, ModelTask.TEXT_TO_IMAGE), user_files=f"{__package__}.user_files")
FAMILIES = (
    replace(_LARGE, name="sd15", label="SD1.5", adapter="reference-sd15"),
    replace(_LARGE, name="sdxl", label="SDXL", adapter="reference-sdxl"),
    _STARTER,
)
