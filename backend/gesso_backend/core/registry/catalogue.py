"""All the models on offer, Gesso's and the user's own, and which of them a job may use."""

import difflib
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from gesso_backend.core.device import Device
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.registry.families import ModelTask, families, user_file_readers
from gesso_backend.core.registry.hub_repos import HubRepo
from gesso_backend.core.registry.manifest import manifest
from gesso_backend.core.registry.model import Fit, Model
from gesso_backend.core.registry.user_models import UserModel, of_kind

AUTO = "auto"


def models() -> dict[str, Model]:
    """By name, the best first. The user's checkpoints follow the published models that they were made from."""
    return _with_bases(_listed())


def _choices() -> dict[str, Model]:
    """The `models`, and "model+checkpoint" for each of the user's checkpoints that can be a model's base."""
    listed, own = _listed(), of_kind("checkpoint")
    found = _with_bases(listed)
    for model in [each for each in found.values() if each.base]:
        for base in [found[name] for name in own if name in found and found[name].family == model.denoiser.family]:
            name, label = f"{model.name}+{base.name}", f"{model.label} on {base.label}"
            found.setdefault(name, replace(_on(listed[model.name], base), name=name, label=label))
    return found


def _with_bases(listed: dict[str, Model]) -> dict[str, Model]:
    return {name: _on(each, listed[base]) if (base := each.family.runs_on) else each for name, each in listed.items()}


def _on(model: Model, base: Model) -> Model:
    return replace(model.with_parts_of(base), base=base)


def _listed() -> dict[str, Model]:
    """Each without its base."""
    offered = {}
    for name, spec in manifest().models.items():
        parts = {role: manifest().sources[key] for role, key in spec.sources.items()}
        described = {key: value for key, value in vars(spec).items() if key not in ("sources", "family")}
        offered[name] = Model(name, family=families()[spec.family], parts=dict(parts), **described)
    published = {name: model for name, model in offered.items() if model.family.user_files}
    users = {name: model for reader in user_file_readers() for name, model in reader.checkpoints(published).items()}
    return published | users | offered | users  # the last, since a user's file may stand in for a published part


def able_to(*tasks: ModelTask) -> dict[str, Model]:
    """Those that have any of the tasks."""
    return {name: model for name, model in _choices().items() if set(tasks) & set(model.family.tasks)}


def with_model_for(defaults: dict[str, Any], *tasks: ModelTask) -> dict[str, Any]:
    """A batch's defaults for a job that needs one of the tasks. Their model may be meant for its other kinds of job."""
    if not (given := _choices().get(str(defaults.get("model")))):
        return defaults
    able = next((each for each in (given, given.denoiser) if set(tasks) & set(each.family.tasks)), None)
    return {name: value for name, value in defaults.items() if name != "model"} | ({"model": able.name} if able else {})


def model(name: str) -> Model:
    if name not in (known := _choices()):
        raise unknown("model", name, known)
    return known[name]


def lora(name: str) -> UserModel:
    if name not in (known := of_kind("lora")):
        raise unknown("LoRA", name, known)
    return known[name]


def candidates(task: ModelTask, name: str) -> list[Model]:
    """The installed models for the task that the name allows, the best first."""
    known = able_to(task)
    if name == AUTO:
        return [model for model in known.values() if model.installed]
    if name not in known:
        if (other := _choices().get(name)) and other.base and other.base.name in known:
            raise GessoError(Code.MODEL, f"{other.label} cannot do this kind of job.", f"Choose {other.base.name}.")
        raise unknown(task.value, name, [AUTO, *known])
    known[name].paths()
    return [known[name]]


def recommended(device: Device) -> dict[str, Model]:
    """By purpose. One that no model serves well on this device is left out."""
    known, gpu_gb = models(), 0 if device.kind == "cpu" else device.memory_gb * 2 / device.bytes_per_weight
    chosen: dict[str, Model] = {}
    for purpose, choices in manifest().recommended.items():
        for name, least_gb in choices.items():
            if least_gb <= gpu_gb and known[name].fit(device) != Fit.NO:
                chosen.setdefault(purpose, known[name])
    return chosen


def missing_sources(wanted: Iterable[Model]) -> list[HubRepo]:
    """What these models lack, in their order. A source is left out if another has all of its files."""
    missing: list[HubRepo] = []
    for source in (source for model in wanted for source in model.sources if not source.locate()):
        if not any(other.includes(source) for other in missing):
            missing = [*(other for other in missing if not source.includes(other)), source]
    return missing


def unknown(what: str, name: str, known: Collection[str]) -> GessoError:
    if near := difflib.get_close_matches(name, known, n=1):
        remedy = f"Did you mean {near[0]}?"
    else:
        remedy = f"Choose {', '.join(known)}, or add" if 0 < len(known) < 10 else "Add"
        remedy += " your own in Gesso's preferences, or with `gesso models add`."
    return GessoError(Code.MODEL, f'There is no {what} named "{name}".', remedy)
