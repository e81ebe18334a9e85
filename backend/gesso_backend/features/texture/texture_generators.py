"""Which jobs a texture generator can paint. It needs no views, and reads only a picture. Blender imports this too."""

from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.core.registry.model import Model
from gesso_backend.features.texture.multi_view_models import asked_of_parts, require_picture

if TYPE_CHECKING:
    from gesso_backend.features.texture.spec import TextureOptions

_PLAIN_PROMPT = "a detailed surface"


def is_one(model: Model) -> bool:
    return ModelTask.TEXTURE_GENERATOR in model.family.tasks


def named(options: "TextureOptions") -> Model | None:
    """The options' model, if it is one. Raises GessoError if it cannot do what they ask."""
    if not (model := catalogue.able_to(ModelTask.TEXTURE_GENERATOR).get(options.model)):
        return None
    model.paths()
    require_picture(model, options)
    if reason := _obstacle(options):
        raise GessoError(Code.OPTION, f"{model.label} cannot {reason}.", "Choose auto, or an image model.")
    if options.detail:
        for_detail(options)
    return model


def last_resort(options: "TextureOptions") -> list[Model]:
    """For "auto". They come last, since one that is installed for meshes would misread a picture of a style."""
    if options.model != catalogue.AUTO or not options.reference or options.prompt.strip() or _obstacle(options):
        return []
    return catalogue.candidates(ModelTask.TEXTURE_GENERATOR, catalogue.AUTO)


def for_detail(options: "TextureOptions") -> tuple["TextureOptions", list[Model]]:
    """The options of the close views and their image models, which see the picture too where they can."""
    own = replace(options, model=catalogue.AUTO, prompt=options.prompt.strip() or _PLAIN_PROMPT, steps=None, pbr=False)
    with suppress(GessoError):
        return own, own.denoisers()
    own = replace(own, reference="")
    if not (able := [model for model in own.denoisers() if model.understands(own.prompt)]):
        cause = "Detail needs an image model that knows the prompt's words, and none is installed."
        raise GessoError(Code.MODEL, cause, "Install sd15 or sdxl, or leave Detail out.")
    return own, able


def _obstacle(options: "TextureOptions") -> str:
    asked = {
        **asked_of_parts(options),
        "make a piece seamless": options.seamless != "none",
        "take a number of views": options.views,
        f"use the {options.method} method": options.method != "synced",
        f"set sync to {options.sync}": options.sync != "auto",
    }
    if not options.detail:  # with it, these are for the image model
        asked |= {
            "take a LoRA": options.loras,
            "take a guidance": options.guidance,
            f"paint in {options.quality} quality": options.quality != "full",
        }
    return next((what for what, is_asked in asked.items() if is_asked), "")
