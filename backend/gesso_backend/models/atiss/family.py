"""A transformer after ATISS, which places the furniture of rooms."""

from gesso_backend.core.registry.families import Family, ModelTask

FAMILIES = (
    Family("atiss", "ATISS", (ModelTask.FURNITURE_PLACER,), f"{__package__}.pipeline:Atiss", offloads_layers=False),
)
