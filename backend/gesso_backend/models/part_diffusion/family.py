"""Masked discrete diffusion over shape programs, which proposes the parts of furniture."""

from gesso_backend.core.registry.families import Family, ModelTask

FAMILIES = (
    Family("part-diffusion", "Part Diffusion", (ModelTask.PART_GENERATOR,), f"{__package__}.pipeline:PartDiffusion"),
)
