"""The panel's settings, which are saved with the scene, made from the options' one definition.

Blender stores a menu's choice as its number, so an item's number must never change.
"""

import zlib
from collections.abc import Mapping
from typing import Any

import bpy
from bpy.props import BoolProperty, CollectionProperty, EnumProperty, FloatProperty, IntProperty, StringProperty
from bpy.types import Context, PropertyGroup

from gesso.scene import direction, images, targets
from gesso_backend.core.library import catalogue
from gesso_backend.core.library.families import LABELS
from gesso_backend.core.option_kinds import MAX_PROMPT_LENGTH, Option
from gesso_backend.core.options import MAX_WEIGHT, TextureOptions

_SIZES = (512, 1024, 2048, 4096, 8192)
# Shown once the user takes over from the automatic choice.
_FIRST_VALUES = {"seed": 0, "negative_prompt": "", "views": 8, "steps": 30, "guidance": 6.0}
_FIRST_VALUES |= {"strength": 0.5, "takes": 4, "density": 512.0}
_REGIONS = [
    ("all", "Everything", "Paint the whole of the meshes", 0),
    ("faces", "Selected Faces", "Repaint the faces that are selected in Edit Mode, and keep the rest", 1),
    ("group", "Vertex Group", "Repaint where a vertex group has weight, and keep the rest", 2),
    ("mask", "Mask", "Repaint where an image or a colour attribute is white, and keep the rest", 3),
]
# Without a length, Blender's text field would stop at 1,024 bytes. A character takes up to four.
_TEXT_BYTES = 4 * MAX_PROMPT_LENGTH + 4
# Blender 4.5 asks whether a path may be relative to the .blend, and earlier ones refuse the answer.
_RELATIVE = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()


def switch_for(name: str) -> str:
    """The checkbox that turns an automatic option into a chosen one."""
    return f"use_{name}"


def menu_number(identifier: str) -> int:
    return zlib.crc32(identifier.encode()) >> 8  # menus pass it through a float32, which holds 24 bits


def _lora_names(_lora: object, _context: Context, _typed: str) -> list[tuple[str, str]]:
    return [(name, LABELS[file.family]) for name, file in catalogue.own("lora").items()]


def _part_names(_part: object, context: Context, _typed: str) -> list[str]:
    return direction.part_names(targets.meshes_among(context.selected_objects))


def _group_names(_settings: object, context: Context, _typed: str) -> set[str]:
    return {group.name for obj in targets.meshes_among(context.selected_objects) for group in obj.vertex_groups}


def _mask_names(_settings: object, context: Context, _typed: str) -> set[str]:
    meshes = targets.meshes_among(context.selected_objects)
    pictures = {image.name for image in bpy.data.images if image.type != "RENDER_RESULT" and images.RECIPE not in image}
    return pictures | {attribute.name for obj in meshes for attribute in obj.data.color_attributes}


class GessoLora(PropertyGroup):
    __annotations__ = {
        "file": StringProperty(
            name="LoRA", description="One from the model library", search=_lora_names, options=set()
        ),
        "weight": FloatProperty(
            name="Weight", default=1, min=-MAX_WEIGHT, max=MAX_WEIGHT, soft_min=0, soft_max=2, options=set()
        ),
    }


class GessoPart(PropertyGroup):
    __annotations__ = {
        "part": StringProperty(name="Part", description="A material or an object", search=_part_names, options=set()),
        "prompt": StringProperty(
            name="Prompt", description="It takes this instead of the main one", maxlen=_TEXT_BYTES, options=set()
        ),
    }


def _property(name: str, option: Option) -> Any:
    common = {"name": option.label, "description": option.help, "options": set()}
    default = _FIRST_VALUES.get(name, option.default)
    if option.kind is tuple:
        return CollectionProperty(type=GessoLora if name == "loras" else GessoPart, **common)
    if name == "size":
        sizes = [(str(size), f"{size} px", "", size) for size in _SIZES]
        return EnumProperty(items=sizes, default=str(default), **common)
    if name == "reference":
        return StringProperty(subtype="FILE_PATH", **common | {"options": _RELATIVE})
    if name in ("group", "mask"):
        return StringProperty(search=_group_names if name == "group" else _mask_names, **common)
    if option.choices:
        items = [(value, value.title(), meaning, menu_number(value)) for value, meaning in option.choices.items()]
        return EnumProperty(items=items, default=default, **common)
    if option.limits:
        number = IntProperty if option.kind is int else FloatProperty
        return number(default=default, min=option.limits[0], max=option.limits[1], **common)
    if option.kind is bool:
        return BoolProperty(default=default, **common)
    return StringProperty(default=default, maxlen=_TEXT_BYTES, **common)


def properties() -> dict[str, Any]:
    found = {"region": EnumProperty(name="Paint", items=_REGIONS, options=set())}
    for name, option in TextureOptions.definitions().items():
        if name != "faces":  # which `region` stands for
            found[name] = _property(name, option)
        if option.default is None:
            description = (
                option.help if name in ("strength", "density") else "Set this yourself, instead of leaving it to Gesso"
            )
            found[switch_for(name)] = BoolProperty(name=option.label, description=description, options=set())
    return found


class GessoSettings(PropertyGroup):
    """It is given its `properties` on registering, since the styles come from a file."""

    def keywords(self) -> dict[str, Any]:
        """For `gesso.texture`."""
        found: dict[str, Any] = {
            "loras": {lora.file: round(lora.weight, 4) for lora in self.loras if lora.file},
            "prompts": {part.part: part.prompt for part in self.prompts if part.part},
            "faces": "selected" if self.region == "faces" else "all",
        }
        found |= {name: getattr(self, name) if self.region == name else "" for name in ("group", "mask")}
        for name, option in TextureOptions.definitions().items():
            if name not in found and getattr(self, switch_for(name), True):
                value = option.kind(getattr(self, name))
                found[name] = round(value, 4) if option.kind is float else value  # Blender keeps them in 32 bits
        return found

    def refill(self, keywords: Mapping[str, Any]) -> None:
        """From a recipe's options. What was the model's own default is left to the model again."""
        options = TextureOptions.from_keywords(**{"prompt": "-", **keywords})
        model = catalogue.painters().get(options.model)
        for name, option in TextureOptions.definitions().items():
            value = getattr(options, name)
            if option.default is None:
                setattr(self, switch_for(name), value not in (None, model and getattr(model.settings, name, None)))
            if name == "size":
                self.size = str(min(_SIZES, key=lambda size: abs(size - options.size)))
            elif value is not None and option.kind is not tuple and name != "faces":
                setattr(self, name, value)
        self.region = "mask" if options.mask else "group" if options.group else "faces" if options.regional else "all"
        for rows, pairs, fields in (
            (self.loras, options.loras, ("file", "weight")),
            (self.prompts, options.prompts, ("part", "prompt")),
        ):
            rows.clear()
            for pair in pairs:
                row = rows.add()
                for field, value in zip(fields, pair, strict=True):
                    setattr(row, field, value)


CLASSES = (GessoLora, GessoPart, GessoSettings)
