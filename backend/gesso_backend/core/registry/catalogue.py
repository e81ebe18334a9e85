"""All the models on offer, Gesso's and the user's own, and which of them a job may use."""

import difflib
from collections.abc import Collection
from dataclasses import replace

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.registry.families import LABELS, FileKind
from gesso_backend.core.registry.hub_repos import HubRepo
from gesso_backend.core.registry.manifest import manifest
from gesso_backend.core.registry.model import Model
from gesso_backend.core.registry.user_models import UserModel, user_models
from gesso_backend.features.texture.spec import TextureOptions

AUTO = "auto"
PBR_ESTIMATOR = "marigold"


def models() -> dict[str, Model]:
    """By name, the best image model first."""
    offered = {}
    for name, spec in manifest().models.items():
        parts = {role: manifest().sources[key] for role, key in spec.sources.items()}
        described = {key: value for key, value in vars(spec).items() if key != "sources"}
        offered[name] = Model(name, parts=dict(parts), **described)
    checkpoints = own("checkpoint")
    companions = {family: _companions(offered[family]) for family in {file.family for file in checkpoints.values()}}
    users = {
        name: _checkpoint(file, offered[file.family], companions[file.family]) for name, file in checkpoints.items()
    }
    return {name: model for name, model in offered.items() if model.settings and not model.words} | users | offered


def image_models() -> dict[str, Model]:
    return {name: model for name, model in models().items() if model.settings}


def own(kind: FileKind) -> dict[str, UserModel]:
    return {name: file for name, file in user_models().items() if file.kind == kind}


def model(name: str) -> Model:
    if name not in (known := models()):
        raise unknown("model", name, known)
    return known[name]


def lora(name: str) -> UserModel:
    if name not in (known := own("lora")):
        raise unknown("LoRA", name, known)
    return known[name]


def candidates(options: TextureOptions) -> list[Model]:
    """The installed image models that the options allow, the best first."""
    known = image_models()
    if options.model == AUTO:
        allowed = [painter for painter in known.values() if painter.installed]
    elif options.model in known:
        known[options.model].paths()
        allowed = [known[options.model]]
    else:
        raise unknown("painter", options.model, [AUTO, *known])
    for file in (lora(name) for name, _ in options.loras):
        file.require()
        if not (matching := [painter for painter in allowed if painter.family == file.family]):
            cause = f'The LoRA "{file.name}" is for {LABELS[file.family]}, and does not fit {allowed[0].label}.'
            raise GessoError(Code.MODEL, cause, "Choose a model and LoRAs of one family.")
        allowed = matching
    if options.pbr:
        model(PBR_ESTIMATOR).paths()
    return _with_adapters(allowed) if options.reference else allowed


def _with_adapters(image_models: list[Model]) -> list[Model]:
    """Each as it is with the parts that read a reference picture."""
    known = models()
    pairs = [(painter, known[name]) for painter in image_models if (name := f"reference-{painter.family}") in known]
    if not pairs:
        raise GessoError(
            Code.MODEL, f"{image_models[0].label} cannot follow a reference picture.", "Use SD1.5 or SDXL."
        )
    if not any(adapter.installed for _, adapter in pairs):
        pairs[0][1].paths()
    return [
        replace(
            painter,
            parts=painter.parts | adapter.parts,
            memory=replace(painter.memory, weights=painter.memory.weights + adapter.memory.weights),
        )
        for painter, adapter in pairs
        if adapter.installed
    ]


def unknown(what: str, name: str, known: Collection[str]) -> GessoError:
    if near := difflib.get_close_matches(name, known, n=1):
        remedy = f"Did you mean {near[0]}?"
    else:
        remedy = f"Choose {', '.join(known)}, or add" if 0 < len(known) < 10 else "Add"
        remedy += " your own in Gesso's preferences, or with `gesso models add`."
    return GessoError(Code.MODEL, f'There is no {what} named "{name}".', remedy)


def _checkpoint(file: UserModel, family: Model, companions: dict[str, HubRepo | UserModel]) -> Model:
    parts = {"base": file, **companions}
    if not file.path.lower().endswith(".safetensors"):  # a diffusers folder has its own
        del parts["tokenizer"]
    description = f"Your own {LABELS[file.family]} checkpoint"
    return replace(family, name=file.name, label=file.name, description=description, parts=parts)


def _companions(family: Model) -> dict[str, HubRepo | UserModel]:
    """What a checkpoint lacks: any copy that is here already, or else Gesso's own, to be downloaded."""
    bases = [manifest().sources[key] for key in (family.family, "sd15", "sdxl")]  # which share one vocabulary
    tokenizers = [
        replace(base, megabytes=1.6, files=[name for name in base.files if name.startswith("tokenizer/")])
        for base in bases
    ]
    choices: dict[str, list[HubRepo | UserModel]] = {
        "controlnet": [
            family.parts["controlnet"],
            *(file for file in own("depth").values() if file.family == family.family),
        ],
        "tokenizer": [*tokenizers, *own("tokenizer").values()],
    }
    return {role: next((part for part in parts if part.locate()), parts[0]) for role, parts in choices.items()}
