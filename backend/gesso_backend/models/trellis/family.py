"""TRELLIS (Xiang et al., 2024), the starter shape generator, which is a very small first stage of it, and TRELLIS.2."""

from dataclasses import replace

from gesso_backend.core.registry.families import Family, ModelTask, ShapeSettings

_TASKS, _LOADER = (ModelTask.SHAPE_GENERATOR,), f"{__package__}.pipeline:Trellis"
_FIRST = Family(
    "trellis", "TRELLIS", _TASKS, _LOADER, ("float16", "float32"), offloads_layers=False, settings=ShapeSettings
)
_SECOND = replace(
    _FIRST,
    name="trellis2",
    label="TRELLIS.2",
    tasks=(*_TASKS, ModelTask.TEXTURE_GENERATOR),
    loader=f"{__package__}.v2.pipeline:Trellis2",
    precisions=("float16", "bfloat16", "float32"),
    user_files=f"{__package__}.user_files",
)
FAMILIES = (_FIRST, _SECOND)
