"""What a kind of job says about itself, and the backend's list of them. None of it needs torch or Blender."""

import importlib.util
import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from gesso_backend.core.options import Option, Options

# In `features`, each with a spec.py. The first is the default.
_FEATURES = ("texture", "mesh", "splats", "picture", "project", "material", "relief", "town", "assemble", "furnish")

MESH_FORMATS = (".glb", ".blend", ".fbx", ".usdz")
_SIDECAR_FORMATS = (".gltf", ".obj", ".usd", ".usda", ".usdc")


@dataclass(frozen=True)
class JobKind:
    options: type[Options]
    summary: str  # for the command's help
    runners: Mapping[type, str]  # for each request: the module beside spec.py with its `run(request, models, reporter)`
    results: tuple[type, ...]
    product: str = "textures"  # what a file must be able to hold
    formats: tuple[str, ...] = MESH_FORMATS  # the first is a batch's default
    has_maps: bool = True  # that can be written as files too
    verb: str = ""  # what it does to its input, if it edits that. Otherwise it adds something new
    input_is_optional: bool = False  # though it has a verb: without an input, it adds something new
    picture_input: str = ""  # the option that takes a batch row's input, if that is a picture
    aliases: tuple[str, ...] = ()  # that a batch's kind column takes too, as it does the verb

    @property
    def edits_input(self) -> bool:
        return bool(self.verb)

    @property
    def needs_input(self) -> bool:
        return self.edits_input and not self.input_is_optional

    @property
    def command_formats(self) -> tuple[str, ...]:
        """The command also writes the mesh formats that have sidecars."""
        return self.formats + (_SIDECAR_FORMATS if set(MESH_FORMATS) <= set(self.formats) else ())

    @property
    def name(self) -> str:
        return self.options.kind


def outside_packages() -> list[str]:
    """Features that are being written outside Gesso's own packages. See CONTRIBUTING.md."""
    return os.environ.get("GESSO_FEATURES", "").replace(",", " ").split()


@cache
def kinds() -> dict[str, JobKind]:
    packages = [*(f"gesso_backend.features.{name}" for name in _FEATURES), *outside_packages()]
    return {kind.name: kind for kind in (importlib.import_module(f"{package}.spec").KIND for package in packages)}


@cache
def all_options() -> dict[str, Option]:
    """Kinds that share an option's name agree on what it refers to."""
    return {name: option for kind in kinds().values() for name, option in kind.options.definitions().items()}


@cache
def runners() -> dict[type, str]:
    return {
        request: importlib.util.resolve_name(f"..{module}", kind.options.__module__)
        for kind in kinds().values()
        for request, module in kind.runners.items()
    }
