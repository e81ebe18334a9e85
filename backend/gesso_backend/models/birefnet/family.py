"""BiRefNet, which cuts the object out of a photograph. It runs on the processor."""

from gesso_backend.core.registry.families import Family, ModelTask

FAMILIES = (Family("birefnet", "BiRefNet", (ModelTask.BACKGROUND_REMOVER,), f"{__package__}.pipeline:BiRefNet"),)
