"""Which jobs a multi-view model can paint, as far as their options tell. Blender imports this too."""

from dataclasses import replace
from typing import TYPE_CHECKING

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.core.registry.model import Model

if TYPE_CHECKING:
    from gesso_backend.features.texture.spec import TextureOptions


def wanted(options: "TextureOptions") -> list[Model]:
    """The one that is named, or for "auto" those that are installed and read what the job gives, the best first."""
    known = catalogue.able_to(ModelTask.MULTI_VIEW_GENERATOR)
    if options.model == catalogue.AUTO:
        suited = [model for model in known.values() if model.settings.reads_picture == bool(options.reference)]
        return [model for model in suited if model.installed]
    if not (model := known.get(options.model)):
        return []
    model.paths()
    if model.settings.reads_picture:
        require_picture(model, options)
    if reason := obstacle(model, options):
        raise refusal(model, reason)
    return [model]


def able(options: "TextureOptions") -> list[Model]:
    """Those of `wanted` that can do all that is asked, each with the LoRAs in its base."""
    found = [model for model in wanted(options) if not obstacle(model, options)]
    loras = tuple((catalogue.lora(name), weight) for name, weight in options.loras)
    for file, _ in loras:
        file.require()
    return [replace(model, loras=loras, base=replace(model.denoiser, loras=loras)) for model in found]


def obstacle(model: Model, options: "TextureOptions") -> str:
    """What it cannot do of that which is asked, if anything."""
    count, loras = len(model.settings.directions), [catalogue.lora(name) for name, _ in options.loras]
    asked = {
        "follow a reference picture": options.reference and not model.settings.reads_picture,
        **asked_of_parts(options),
        f"paint from any other number of views than {count}": options.views not in (None, count),
        f"use the {options.method} method": options.method != "synced",
        f"set sync to {options.sync}": options.sync != "auto",
    }
    for file in loras:
        asked[f'take the {file.family_label} LoRA "{file.name}"'] = file.family != model.denoiser.family.name
    return next((what for what, is_asked in asked.items() if is_asked), "")


def asked_of_parts(options: "TextureOptions") -> dict[str, object]:
    """What no model can do that paints a whole object afresh, each with whether it is asked."""
    return {
        "repaint a region": options.regional,
        "paint from given cameras": options.cameras,
        "give parts their own prompts": options.prompts,
        "restyle the present colours": options.strength is not None,
    }


def require_picture(model: Model, options: "TextureOptions") -> None:
    if not options.reference:
        cause = f"{model.label} paints from a picture of the object, and there is none."
        raise GessoError(Code.OPTION, cause, "Give one as the reference, or choose a model that paints from a prompt.")


def refusal(model: Model, reason: str) -> GessoError:
    remedy = f"Choose auto, or another model such as {model.denoiser.name}."
    return GessoError(Code.OPTION, f"{model.label} cannot {reason}.", remedy)
