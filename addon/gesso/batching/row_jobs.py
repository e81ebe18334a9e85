"""From a job as it was given, and the batch's defaults, to what a worker is to make."""

from collections.abc import Mapping
from pathlib import PureWindowsPath
from typing import Any

from gesso.batching import cells, naming, spreadsheets
from gesso.batching.messages import RowJob
from gesso.batching.naming import MESH_FORMATS
from gesso.batching.spreadsheets import RowInput, Selection
from gesso_backend.core import recipes, records
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import Options
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.core.splats.files import FORMATS

_SUFFIXES = {"texture": MESH_FORMATS, "mesh": MESH_FORMATS, "splats": (*FORMATS, ".blend")}
_PICTURES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".webp",
    ".tif",
    ".tiff",
    ".bmp",
    ".tga",
    ".gif",
    ".avif",
    ".exr",
    ".hdr",
    ".dpx",
    ".cin",
)


def task_for(entry: RowInput, defaults: RowInput) -> RowJob:
    values, problems = defaults.values | entry.values, [*entry.problems]
    origins = dict.fromkeys(defaults.values, defaults) | dict.fromkeys(entry.values, entry)
    given, recipe = values.get("input", ""), values.get("recipe")
    file = cells.path_of(given, origins["input"].folder) if given and isinstance(given, str) else None
    is_picture = bool(file and file.suffix.lower() in _PICTURES)
    recipe_file = cells.path_of(recipe, origins["recipe"].folder) if isinstance(recipe, str) else None
    recipe = records.read_json(recipe_file) if recipe_file else recipe
    own_recipe, recipes_kind = "recipe" in entry.values, recipes.kind_of(recipe)
    usual = "mesh" if is_picture and not (own_recipe or recipes_kind.kind == "splats") else recipes_kind.kind
    kind = _kind(values.get("kind") or usual)
    if kind is not recipes_kind and not own_recipe:
        recipe = recipe_file = None
    values = _for_kind(kind, defaults.values, entry.values) | entry.values
    origins.setdefault("painter", defaults)

    options = {}
    for name in values.keys() - spreadsheets.OWN_COLUMNS:
        try:
            options[name] = _option(kind, name, values[name], origins[name])
        except GessoError as error:
            problems.append(str(error))
    if file and is_picture and kind.kind != "texture":
        options["image"], file = [str(file), *options.get("image", ())], None
    if kind.kind == "texture" and not given and not entry.problems:
        problems.append("There is no input to paint. To generate an object, give the row the kind mesh or splats.")
    if problems:
        raise GessoError(Code.OPTION, " ".join(sorted(problems)))
    inherited = recipes.read(recipe_file, kind) if recipe_file else recipes.options_of(recipe, kind) if recipe else {}
    return RowJob(
        kind.kind,
        _suffix(values, kind.kind, "format" in entry.values),
        options,
        inherited,
        str(file or ""),
        given.objects if isinstance(given, Selection) else [],
        str(values.get("preset", "")).casefold() * (kind.kind != "splats"),
        str(values.get("template", "")),
        naming.derived(values),
    )


def _for_kind(kind: type[Options], defaults: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """The defaults that apply to a row."""
    found = {
        name: value for name, value in defaults.items() if name in (*kind.definitions(), *spreadsheets.OWN_COLUMNS)
    }
    if "size" in own:
        found.pop("density", None)
    model, sculpting = str(found.get("model", "auto")), "painter" in kind.definitions()
    if not sculpting and model in catalogue.able_to(ModelTask.SHAPE_GENERATOR):
        del found["model"]
    elif sculpting and model not in (*catalogue.able_to(ModelTask.SHAPE_GENERATOR), "auto", "starter"):
        found.setdefault("painter", found.pop("model"))
    return found


def _kind(name: object) -> type[Options]:
    word = str(name).casefold()
    if not (kind := recipes.KINDS.get({"splat": "splats", "paint": "texture"}.get(word, word))):
        raise GessoError(Code.OPTION, f"The kind must be one of {', '.join(recipes.KINDS)}, not {name!r:.40}.")
    return kind


def _option(kind: type[Options], name: str, value: Any, origin: RowInput) -> Any:
    if name not in spreadsheets.columns():
        raise GessoError(Code.OPTION, f"There is no option named {name}.", spreadsheets.advice_on(name))
    if name not in kind.definitions():
        raise GessoError(Code.OPTION, f"A {kind.kind} job has no option {name}.")
    option = kind.definitions()[name]
    value = option.checked(cells.value_of(value, option) if isinstance(value, str) else value)

    def located(text: str) -> str:
        is_picture = PureWindowsPath(text.strip('"')).suffix.lower() in _PICTURES
        is_path = text and text not in origin.in_scene and (is_picture or name not in ("blend", "mask"))
        return str(cells.path_of(text, origin.folder)) if is_path else text

    if name in (*kind.files, "like", "blend", "mask"):  # a blend may be a prompt, and a mask a colour attribute
        return located(value) if isinstance(value, str) else [*map(located, value)]
    return value


def _suffix(values: Mapping[str, Any], kind: str, own_format: bool) -> str:
    known, named = _SUFFIXES[kind], naming.split(str(values.get("name", "")))[1]
    suffix = f".{str(values['format']).casefold().removeprefix('.')}" if "format" in values else known[0]
    if not own_format and (named or (suffix not in known and suffix in (*MESH_FORMATS, *FORMATS))):
        suffix = named or known[0]
    if suffix not in known:
        raise GessoError(Code.OPTION, f"The format of a {kind} job must be one of {', '.join(known)}, not {suffix}.")
    return suffix
