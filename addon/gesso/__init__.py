"""Paint meshes, and generate meshes and splats, in Blender with diffusion models that run on your own machine.

>>> import gesso
>>> gesso.texture(bpy.context.selected_objects, "mossy stone")
>>> gesso.mesh("a wooden chair")
>>> gesso.splats("a bonsai")
"""

# ruff: noqa: F403

import importlib.util
from typing import TYPE_CHECKING, Any

from gesso import feature_list
from gesso_backend.core.errors import GessoError as GessoError

if TYPE_CHECKING:  # for editors and type checkers alone
    from gesso import backend as backend
    from gesso import models as models
    from gesso.api import *
    from gesso.batching.api import *
    from gesso.features.assemble.api import *
    from gesso.features.furnish.api import *
    from gesso.features.material.api import *
    from gesso.features.mesh.api import *
    from gesso.features.picture.api import *
    from gesso.features.project.api import *
    from gesso.features.relief.api import *
    from gesso.features.splats.api import *
    from gesso.features.texture.api import *
    from gesso.features.town.api import *


def __getattr__(name: str) -> Any:
    """The public names are those in each `api`. They load on first use, since `gesso.client` must work without bpy."""
    if not name.startswith("_") and importlib.util.find_spec(f"gesso.{name}"):
        return importlib.import_module(f"gesso.{name}")
    if name == "__all__" or not name.startswith("_"):
        modules = [
            *map(importlib.import_module, ("gesso.api", "gesso.batching.api")),
            *feature_list.modules("api").values(),
        ]
        public = {each: getattr(module, each) for module in modules for each in module.__all__}
        globals().update(public, __all__=sorted([*public, "GessoError", "backend", "models"]))
    if name not in globals():
        raise AttributeError(f"module 'gesso' has no attribute {name!r}")
    return globals()[name]


def __dir__() -> list[str]:
    return __getattr__("__all__")
