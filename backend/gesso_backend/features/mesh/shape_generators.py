"""Which shape generators can read a job's inputs, which are "pictures", "prompts" or both, and at what resolution."""

from dataclasses import replace

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import ModelTask, ShapeSettings
from gesso_backend.core.registry.manifest import manifest
from gesso_backend.core.registry.model import Model

STARTER = "starter-sculptor"


def candidates(name: str, inputs: list[str]) -> list[Model]:
    """The installed shape generators that can read the input, the best first. Raises GessoError if there is none."""
    able = _able(name, inputs)
    if not (found := [model for model in able if model.installed]):
        if encoder := lacking_encoder(name, inputs):
            cause = f"{able[-1].label} needs the encoder {encoder.label}, which is not installed."
            raise GessoError(Code.MODEL, cause, f"Download it in the panel, or with `gesso models get {encoder.name}`.")
        able[-1].paths()
    return found


def goes_via_picture(name: str) -> bool:
    settings = spec.settings if (spec := manifest().models.get(name)) else None
    return isinstance(settings, ShapeSettings) and settings.via_picture


def require_resolution(model: Model, resolution: int) -> None:
    if str(resolution) not in (offered := model.settings.resolutions):
        remedy = f"Choose {' or '.join(offered)}." if offered else "Leave the resolution out, or choose another model."
        raise GessoError(Code.OPTION, f"{model.label} cannot generate at a resolution of {resolution}.", remedy)


def lacking_encoder(name: str, inputs: list[str]) -> Model | None:
    """The small download that would let a job run which now cannot."""
    able = _able(name, inputs)
    encoders = [] if any(model.installed for model in able) else _encoders(able[-1], inputs).values()
    return next((encoder for encoder in encoders if not encoder.installed), None)


def _with_encoders(model: Model, inputs: list[str]) -> Model:
    encoders = {kind: each.parts["base"] for kind, each in _encoders(model, inputs).items()}
    return replace(model, parts=model.parts | encoders)


def _encoders(model: Model, inputs: list[str]) -> dict[str, Model]:
    return {kind: catalogue.model(model.encoders[kind]) for kind in inputs if kind in model.encoders}


def _able(name: str, inputs: list[str]) -> list[Model]:
    known, name = catalogue.able_to(ModelTask.SHAPE_GENERATOR), STARTER if name == "starter" else name
    if name == catalogue.AUTO:
        return [_with_encoders(model, inputs) for model in known.values() if not _unread(model, inputs)]
    if name not in known:
        cause = f'There is no shape generator named "{name}".'
        raise GessoError(Code.MODEL, cause, f"Choose auto, {', '.join(known)}.")
    if unread := _unread(known[name], inputs):
        remedy = "Give it a picture, or go by way of one," if unread == "prompts" else "Give it a prompt alone,"
        raise GessoError(Code.MODEL, f"{known[name].label} cannot read {unread}.", f"{remedy} or choose another model.")
    return [_with_encoders(known[name], inputs)]


def _unread(model: Model, inputs: list[str]) -> str | None:
    return next((kind for kind in inputs if kind not in model.parts and kind not in model.encoders), None)
