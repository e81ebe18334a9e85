"""From a job as it was given, and the batch's defaults, to what a worker is to make."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import PureWindowsPath
from typing import Any

from gesso.batching import cells, naming, spreadsheets
from gesso.batching.export_kind import EXPORT, row_kinds
from gesso.batching.messages import RowJob
from gesso_backend.core import job_kinds, recipes, records
from gesso_backend.core.data import PICTURE_SUFFIXES
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import Options, Refers
from gesso_backend.core.presets import StyleOptions, engine_named, preset_for


def job_for(entry: spreadsheets.RowInput, defaults: spreadsheets.RowInput) -> RowJob:
    values, problems = defaults.values | entry.values, [*entry.problems]
    origins = dict.fromkeys(defaults.values, defaults) | dict.fromkeys(entry.values, entry)
    given, recipe = values.get("input", ""), values.get("recipe")
    file = cells.path_of(given, origins["input"].folder) if given and isinstance(given, str) else None
    is_picture = bool(file and file.suffix.lower() in PICTURE_SUFFIXES)
    recipe_file = cells.path_of(recipe, origins["recipe"].folder) if isinstance(recipe, str) else None
    recipe = records.read_json(recipe_file) if recipe_file else recipe
    own_recipe, kinds = "recipe" in entry.values, job_kinds.kinds()
    usual = recipes_kind = kinds[recipes.kind_of(recipe).kind]
    if is_picture and not (own_recipe or usual.picture_input):
        usual = next(each for each in kinds.values() if each.picture_input)
    kind = _kind(values.get("kind") or usual.name)
    known = (*kind.options.definitions(), *spreadsheets.OWN_COLUMNS)
    inheritable = {name: value for name, value in defaults.values.items() if name in known}
    values = kind.options.inheritable(inheritable, entry.values) | entry.values

    options = {}
    for name in values.keys() - spreadsheets.OWN_COLUMNS:
        try:
            options[name] = _option(kind.options, name, values[name], origins.get(name, defaults))
        except GessoError as error:
            problems.append(str(error))
    if file and is_picture and kind.picture_input:
        options[kind.picture_input], file = [str(file), *options.get(kind.picture_input, ())], None
    elif kind.needs_input and not given and not entry.problems:
        others = ", ".join(each.name for each in kinds.values() if not each.needs_input)
        remedy = f"To make something new, give the row one of the kinds {others}."
        problems.append(f"There is no input to {kind.verb}. {remedy}")
    elif given and not (kind.edits_input or kind.options.referring(Refers.INPUT)):
        problems.append(f"A {kind.name} job takes no input.")
    if problems:
        raise GessoError(Code.OPTION, " ".join(sorted(problems)))
    inherited: dict[str, Any] = {}
    if recipe or recipe_file:
        read_as = kind.options if own_recipe else recipes_kind.options
        inherited = recipes.read(recipe_file, read_as) if recipe_file else recipes.options_of(recipe, read_as)
        if read_as is not kind.options:  # the whole batch's recipe lends other kinds only its style
            lent = StyleOptions.definitions() if issubclass(kind.options, StyleOptions) else {}
            inherited = {name: value for name, value in inherited.items() if name in lent}
    preset, engine = (str(values.get(name, "")).casefold() if kind.has_maps else "" for name in ("preset", "engine"))
    if kind is EXPORT:  # whose function calls the engine a preset
        own = str(entry.values.get("engine") or entry.values.get("preset", "")).casefold()
        engine = own or engine or preset or preset_for("_" + _suffix(values, kind, "format" in entry.values), None)
    kind = replace(kind, formats=(engine_named(engine).formats[0],)) if engine else kind
    return RowJob(
        kind.name,
        _suffix(values, kind, "format" in entry.values),
        options,
        inherited,
        str(file or ""),
        given.objects if isinstance(given, spreadsheets.Selection) else [],
        "" if engine else preset,
        str(values.get("template", "")),
        naming.derived(values),
        engine,
    )


def _kind(name: object) -> job_kinds.JobKind:
    for kind in row_kinds().values():
        if str(name).casefold() in filter(None, (kind.name, kind.verb, *kind.aliases)):
            return kind
    raise GessoError(Code.OPTION, f"The kind must be one of {', '.join(row_kinds())}, not {name!r:.40}.")


def _option(kind: type[Options], name: str, value: Any, origin: spreadsheets.RowInput) -> Any:
    if name not in spreadsheets.columns():
        raise GessoError(Code.OPTION, f"There is no option named {name}.", spreadsheets.advice_on(name))
    if name not in kind.definitions():
        raise GessoError(Code.OPTION, f"A {kind.kind} job has no option {name}.")
    option = kind.definitions()[name]
    value = option.checked(cells.value_of(value, option) if isinstance(value, str) else value)
    is_always_a_path = option.refers in (Refers.PICTURE_FILE, Refers.PICTURE, Refers.OBJECT)

    def located(text: str) -> str:
        is_picture = PureWindowsPath(text.strip('"')).suffix.lower() in PICTURE_SUFFIXES
        is_path = text and text not in origin.in_scene and (is_picture or is_always_a_path)
        return str(cells.path_of(text, origin.folder)) if is_path else text

    if is_always_a_path or option.or_picture or option.refers == Refers.PICTURE_OR_DATA:
        return located(value) if isinstance(value, str) else [*map(located, value)]
    return value


def _suffix(values: Mapping[str, Any], kind: job_kinds.JobKind, own_format: bool) -> str:
    known, named = kind.formats, naming.split(str(values.get("name", "")))[1]
    suffix = f".{str(values['format']).casefold().removeprefix('.')}" if "format" in values else known[0]
    if not own_format and (named or (suffix not in known and suffix in naming.formats())):
        suffix = named or known[0]
    if suffix not in known:
        cause = f"The format of a {kind.name} job must be one of {', '.join(known)}, not {suffix}."
        raise GessoError(Code.OPTION, cause)
    return suffix
