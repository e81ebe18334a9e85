"""TRELLIS (Xiang et al., 2024), and the starter shape generator, which is a very small first stage of it."""

from gesso_backend.core.registry.families import Family, ModelTask

_TASKS, _LOADER = (ModelTask.SHAPE_GENERATOR,), f"{__package__}.pipeline:Trellis"
FAMILIES = (Family("trellis", "TRELLIS", _TASKS, _LOADER, ("float16", "float32"), offloads_layers=False),)
