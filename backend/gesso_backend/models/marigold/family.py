"""Marigold IID's appearance model, which estimates unlit colour, roughness and metallic."""

from gesso_backend.core.registry.families import Family, ModelTask

_TASKS, _LOADER = (ModelTask.IMAGE_ESTIMATOR,), f"{__package__}.pipeline:Marigold"
FAMILIES = (Family("marigold", "Marigold", _TASKS, _LOADER, ("float16", "bfloat16", "float32")),)
