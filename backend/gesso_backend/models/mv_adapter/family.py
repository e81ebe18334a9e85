"""MV-Adapter (Huang et al., 2025), with which SDXL paints six views of a mesh together."""

from gesso_backend.core.registry.families import Family, ModelTask, MultiViewSettings


class MVAdapterSettings(MultiViewSettings):
    # The top view has the object's front at the top, so it is Blender's turned by 180 degrees.
    directions = ((0, 0), (90, 0), (180, 0), (270, 0), (180, 89.99), (180, -89.99))
    frame_width = 2.2


FAMILIES = (
    Family(
        "mv-adapter",
        "MV-Adapter",
        (ModelTask.MULTI_VIEW_GENERATOR,),
        f"{__package__}.pipeline:MVAdapter",
        ("float16", "bfloat16", "float32"),
        settings=MVAdapterSettings,
        runs_on="sdxl",
    ),
)
