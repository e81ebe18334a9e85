"""Which models a mesh job may use."""

from dataclasses import replace

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.model import Model
from gesso_backend.features.mesh.spec import GenerationOptions
from gesso_backend.features.texture.spec import TextureOptions

BACKGROUND_REMOVER = "birefnet"
STARTER = "starter-sculptor"


def sculptors() -> dict[str, Model]:
    """By name, the best first."""
    return {name: model for name, model in catalogue.models().items() if model.family == "trellis"}


def candidates(options: GenerationOptions) -> list[Model]:
    """The installed shape generators that can read the input, the best first. Raises GessoError if there is none."""
    if not (found := _installed(options)):
        if encoder := lacking_encoder(options):
            cause = f"{_able(options)[-1].label} needs the encoder {encoder.label}, which is not installed."
            raise GessoError(Code.MODEL, cause, f"Download it in the panel, or with `gesso models get {encoder.name}`.")
        _able(options)[-1].paths()
    return found


def lacking_encoder(options: GenerationOptions) -> Model | None:
    """The small download that would let a job run which now cannot."""
    encoders = [] if _installed(options) else _encoders(_able(options)[-1], options).values()
    return next((encoder for encoder in encoders if not encoder.installed), None)


def text_to_image_models(options: TextureOptions) -> list[Model]:
    """The installed image models that can draw an object, the best first."""
    if not (able := [model for model in catalogue.candidates(options) if not model.words]):
        cause = "The starter image model paints materials, and cannot draw an object."
        raise GessoError(Code.MODEL, cause, "Install and choose SD1.5 or SDXL, or give a picture of your own.")
    return able


def _installed(options: GenerationOptions) -> list[Model]:
    """Each with the encoders for this job among its parts."""
    equipped = [
        replace(
            model, parts=model.parts | {kind: each.parts["base"] for kind, each in _encoders(model, options).items()}
        )
        for model in _able(options)
    ]
    return [model for model in equipped if model.installed]


def _encoders(model: Model, options: GenerationOptions) -> dict[str, Model]:
    return {kind: catalogue.model(model.encoders[kind]) for kind in options.inputs if kind in model.encoders}


def _able(options: GenerationOptions) -> list[Model]:
    known, name = sculptors(), STARTER if options.model == "starter" else options.model
    if name == catalogue.AUTO:
        return [model for model in known.values() if not _unread(model, options)]
    if name not in known:
        raise GessoError(
            Code.MODEL, f'There is no shape generator named "{name}".', f"Choose auto, {', '.join(known)}."
        )
    if unread := _unread(known[name], options):
        remedy = "Give it a picture, or go by way of one," if unread == "prompts" else "Give it a prompt alone,"
        raise GessoError(Code.MODEL, f"{known[name].label} cannot read {unread}.", f"{remedy} or choose another model.")
    return [known[name]]


def _unread(model: Model, options: GenerationOptions) -> str | None:
    return next((kind for kind in options.inputs if kind not in model.parts and kind not in model.encoders), None)
