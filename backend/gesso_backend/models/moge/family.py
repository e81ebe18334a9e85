"""MoGe-2 (Wang et al., 2025), which estimates depth in metres, normals and the lens from one picture."""

from gesso_backend.core.registry.families import Family, ModelTask

_TASKS, _LOADER = (ModelTask.DEPTH_ESTIMATOR,), f"{__package__}.pipeline:Moge"
# Not bfloat16, whose 8 bits would turn a smooth slope into steps.
FAMILIES = (Family("moge2", "MoGe-2", _TASKS, _LOADER, ("float16", "float32")),)
