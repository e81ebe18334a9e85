"""Paint meshes, and generate meshes and splats, in Blender with diffusion models that run on your own machine.

>>> import gesso
>>> gesso.texture(bpy.context.selected_objects, "mossy stone")
>>> gesso.mesh("a wooden chair")
>>> gesso.splats("a bonsai")
"""

import importlib
from typing import TYPE_CHECKING, Any

from gesso_backend.core.errors import GessoError

if TYPE_CHECKING:
    from gesso import backend, models
    from gesso.api.batches import batch
    from gesso.api.history import delete_take, show_take, takes
    from gesso.api.recipes import save_recipe
    from gesso.batching.batch import Batch, Report
    from gesso.features.mesh.api import mesh, picture
    from gesso.features.splats.api import crop_splats, export_splats, import_splats, remove_floaters, thin_splats
    from gesso.features.texture.api import export_textures, finish, texture
    from gesso.jobs.job import Job, Result
    from gesso.scene.history.material_takes import Take

__all__ = [
    "Batch",
    "GessoError",
    "Job",
    "Report",
    "Result",
    "Take",
    "backend",
    "batch",
    "crop_splats",
    "delete_take",
    "export_splats",
    "export_textures",
    "finish",
    "import_splats",
    "mesh",
    "models",
    "picture",
    "remove_floaters",
    "save_recipe",
    "show_take",
    "splats",
    "takes",
    "texture",
    "thin_splats",
]


def __getattr__(name: str) -> Any:
    # On first use, since the API imports bpy and `gesso.client` must work without it.
    if name in ("backend", "models"):
        return importlib.import_module(f"gesso.{name}")
    if name in __all__:
        return getattr(importlib.import_module("gesso.api"), name)
    raise AttributeError(f"module 'gesso' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
