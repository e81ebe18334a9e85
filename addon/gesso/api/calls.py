"""From the arguments of a public function to plain options."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, Protocol, TypeAlias, cast, overload

import bpy
from bpy.types import ID, Collection, Image, Object

from gesso.jobs.job import Job, Result
from gesso.scene import targets
from gesso.scene.images import picture_files
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import PICTURES, Option, Options, Refers

File: TypeAlias = str | os.PathLike[str]

UNSET: Any = object()  # the default of a parameter that a recipe may supply, and that has its own default otherwise


def local_path(path: File) -> Path:
    return Path(bpy.path.abspath(os.fspath(path))).expanduser()


def named(value: Any, refers: Refers | None = None) -> Any:
    """Options are plain values, but a script has Blender's data and paths at hand."""
    if isinstance(value, Image) and refers == Refers.PICTURE_FILE:
        return value.filepath if picture_files.file_of(value) else value.name
    is_data = isinstance(value, ID | bpy.types.VertexGroup | bpy.types.Attribute)
    return value.name if is_data else os.fspath(value) if isinstance(value, os.PathLike) else value


def by_name(kind: type[Options], given: Mapping[str, Any]) -> dict[str, Any]:
    """With Blender's data by its name, and files by their full paths, for the recipe."""
    plain, known = {name: value for name, value in given.items() if value is not UNSET}, kind.definitions()
    for name in [name for name in plain if name in known and known[name].or_picture]:
        value, other = plain[name] or "", known[name].or_picture  # it replaces either in a recipe
        is_picture = isinstance(value, os.PathLike | Image) or (isinstance(value, str) and _names_a_picture(value))
        plain = {other: value if is_picture else ""} | plain | {name: "" if is_picture else value}
    return {name: _plain(value, known[name]) if name in known else value for name, value in plain.items()}


def _plain(value: Any, option: Option) -> Any:
    if isinstance(value, Mapping):
        return {named(key): each for key, each in value.items()}
    if option.refers == Refers.INPUT:
        return _object_names(value)
    if option.refers == Refers.CAMERA and isinstance(value, Collection):
        value = cameras_in(value)
    if option.refers and isinstance(value, list | tuple | bpy.types.bpy_prop_collection):
        return [_name(each, option.refers) for each in value]
    return _name(value, option.refers) if option.refers else value


def cameras_in(collection: Collection) -> list[Object]:
    if not (found := [obj for obj in targets.listed(collection) if obj.type == "CAMERA"]):
        raise GessoError(Code.INPUT, f'The collection "{collection.name}" has no cameras.')
    return found


def _name(value: Any, refers: Refers) -> Any:
    if isinstance(value, Image) and refers != Refers.PICTURE_FILE:
        return value.name
    name = named(value, refers) or ""
    if not name or not isinstance(name, str) or refers not in PICTURES:
        return name
    if refers == Refers.PICTURE_OR_DATA:
        return str(Path(name).absolute()) if name not in bpy.data.images and Path(name).is_file() else name
    file = picture_files.picture_path(name)
    if name in bpy.data.images and not file.is_file():  # a file wins over an image of the same name
        return name
    return name if refers == Refers.PICTURE_FILE and name.startswith("//") else str(file)


def _object_names(given: Any) -> list[str]:
    given = [given] if isinstance(given, str) else given
    are_names = isinstance(given, list | tuple) and all(isinstance(each, str) for each in given)
    if not (names := list(given) if are_names else [obj.name for obj in targets.listed(given)]):
        raise GessoError(Code.INPUT, "The source has no objects.", "Select those to convert.")
    return names


def _names_a_picture(text: str) -> bool:
    return Path(text.strip().strip('"')).suffix.lower() in bpy.path.extensions_image


if TYPE_CHECKING:  # at run time `overload` keeps this module alive, and then bpy 4.5 hangs at exit
    P = ParamSpec("P")

    class JobFunction(Protocol[P]):
        @overload
        def __call__(self, *arguments: Any, wait: Literal[False], **options: Any) -> Job: ...  # type: ignore[overload-overlap]
        @overload
        def __call__(self, *arguments: P.args, **options: P.kwargs) -> Result: ...


def job_function(function: "Callable[P, Result | Job]") -> "JobFunction[P]":
    """Tells type checkers that it returns a Job with `wait=False`, and otherwise a Result."""
    return cast("JobFunction[P]", function)
