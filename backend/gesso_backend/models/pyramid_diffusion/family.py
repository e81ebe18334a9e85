"""Pyramid Discrete Diffusion, which draws the ground plans of towns."""

from gesso_backend.core.registry.families import Family, ModelTask

_TASKS, _LOADER = (ModelTask.PLAN_GENERATOR,), f"{__package__}.pipeline:PyramidDiffusion"
FAMILIES = (
    Family("pyramid-diffusion", "Pyramid Discrete Diffusion", _TASKS, _LOADER, user_files=f"{__package__}.user_files"),
)
