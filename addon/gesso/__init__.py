"""Paint and generate meshes in Blender with diffusion models that run on your own machine.

>>> import gesso
>>> gesso.texture(bpy.context.selected_objects, "mossy stone")
>>> gesso.mesh("a wooden chair")
"""

import importlib
from typing import TYPE_CHECKING, Any

from gesso_backend.core.errors import GessoError

if TYPE_CHECKING:
    from gesso import backend, models
    from gesso.api import (
        Job,
        Result,
        Take,
        delete_take,
        export_textures,
        finish,
        mesh,
        picture,
        save_recipe,
        show_take,
        takes,
        texture,
    )

__all__ = [
    "GessoError",
    "Job",
    "Result",
    "Take",
    "backend",
    "delete_take",
    "export_textures",
    "finish",
    "mesh",
    "models",
    "picture",
    "save_recipe",
    "show_take",
    "takes",
    "texture",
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
