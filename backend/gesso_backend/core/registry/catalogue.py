"""All the models on offer, Gesso's and the user's own, and which of them a job may use."""

import difflib
from collections.abc import Collection

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.registry.families import ModelTask, families, user_file_readers
from gesso_backend.core.registry.manifest import manifest
from gesso_backend.core.registry.model import Model
from gesso_backend.core.registry.user_models import UserModel, of_kind

AUTO = "auto"


def models() -> dict[str, Model]:
    """By name, the best first. The user's checkpoints follow the published models that they were made from."""
    offered = {}
    for name, spec in manifest().models.items():
        parts = {role: manifest().sources[key] for role, key in spec.sources.items()}
        described = {key: value for key, value in vars(spec).items() if key not in ("sources", "family")}
        offered[name] = Model(name, family=families()[spec.family], parts=dict(parts), **described)
    published = {name: model for name, model in offered.items() if model.family.user_files}
    users = {name: model for reader in user_file_readers() for name, model in reader.checkpoints(published).items()}
    return published | users | offered


def able_to(task: ModelTask) -> dict[str, Model]:
    return {name: model for name, model in models().items() if task in model.family.tasks}


def model(name: str) -> Model:
    if name not in (known := models()):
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
        raise unknown(task.value, name, [AUTO, *known])
    known[name].paths()
    return [known[name]]


def unknown(what: str, name: str, known: Collection[str]) -> GessoError:
    if near := difflib.get_close_matches(name, known, n=1):
        remedy = f"Did you mean {near[0]}?"
    else:
        remedy = f"Choose {', '.join(known)}, or add" if 0 < len(known) < 10 else "Add"
        remedy += " your own in Gesso's preferences, or with `gesso models add`."
    return GessoError(Code.MODEL, f'There is no {what} named "{name}".', remedy)
