"""The add-on's list of features. It needs no bpy, since the command line reads it before Blender loads."""

import importlib.util
from functools import cache
from types import ModuleType

from gesso_backend.core import job_kinds

# In `features`, as their kinds.
_FEATURES = ("texture", "mesh", "splats", "picture", "project", "material", "relief", "town", "assemble", "furnish")


@cache
def modules(name: str) -> dict[str, ModuleType]:
    """The module of that name in each feature that has one, by kind: `feature`, `api`, `cli` or `ui`."""
    packages = [*(f"gesso.features.{kind}" for kind in _FEATURES), *job_kinds.outside_packages()]
    paths = {package.rpartition(".")[2]: f"{package}.{name}" for package in packages}
    return {kind: importlib.import_module(path) for kind, path in paths.items() if importlib.util.find_spec(path)}
