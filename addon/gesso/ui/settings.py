"""The panel's settings, which are saved with the scene, made from the options' one definition.

Blender stores a menu's choice as its number, so an item's number must never change.
"""

import zlib
from collections.abc import Mapping
from typing import Any

from bpy.props import BoolProperty, CollectionProperty, EnumProperty, FloatProperty, IntProperty, StringProperty
from bpy.types import PropertyGroup

from gesso_backend.core.library import catalogue
from gesso_backend.core.library.families import LABELS
from gesso_backend.core.options import MAX_PROMPT_LENGTH, MAX_WEIGHT, Option, TextureOptions

_SIZES = (512, 1024, 2048, 4096, 8192)
# Shown once the user takes over from the automatic choice.
_FIRST_VALUES = {"seed": 0, "negative_prompt": "", "views": 8, "steps": 30, "guidance": 6.0}


def switch_for(name: str) -> str:
    """The checkbox that turns an automatic option into a chosen one."""
    return f"use_{name}"


def menu_number(identifier: str) -> int:
    return zlib.crc32(identifier.encode()) >> 8  # menus pass it through a float32, which holds 24 bits


def _choices(choices: Mapping[str, str]) -> list[tuple[Any, ...]]:
    return [(value, value.title(), meaning, menu_number(value)) for value, meaning in choices.items()]


def _lora_names(_lora: object, _context: object, _typed: str) -> list[tuple[str, str]]:
    return [(name, LABELS[file.family]) for name, file in catalogue.own("lora").items()]


class GessoLora(PropertyGroup):
    __annotations__ = {
        "file": StringProperty(
            name="LoRA", description="One from the model library", search=_lora_names, options=set()
        ),
        "weight": FloatProperty(
            name="Weight", default=1, min=-MAX_WEIGHT, max=MAX_WEIGHT, soft_min=0, soft_max=2, options=set()
        ),
    }


def _property(name: str, option: Option) -> Any:
    common = {"name": option.label, "description": option.help, "options": set()}
    default = _FIRST_VALUES.get(name, option.default)
    if name == "loras":
        return CollectionProperty(type=GessoLora, **common)
    if name == "size":
        sizes = [(str(size), f"{size} px", "", size) for size in _SIZES]
        return EnumProperty(items=sizes, default=str(default), **common)
    if option.choices:
        return EnumProperty(items=_choices(option.choices), default=default, **common)
    if option.limits:
        number = IntProperty if option.kind is int else FloatProperty
        return number(default=default, min=option.limits[0], max=option.limits[1], **common)
    if option.kind is bool:
        return BoolProperty(default=default, **common)
    # Without a length, Blender's text field would stop at 1,024 bytes. A character takes up to four.
    return StringProperty(default=default, maxlen=4 * MAX_PROMPT_LENGTH + 4, **common)


def _properties() -> dict[str, Any]:
    properties = {}
    for name, option in TextureOptions.definitions().items():
        properties[name] = _property(name, option)
        if option.default is None:
            description = "Set this yourself, instead of leaving it to Gesso"
            properties[switch_for(name)] = BoolProperty(name=option.label, description=description, options=set())
    return properties


class GessoSettings(PropertyGroup):
    __annotations__ = _properties()

    def keywords(self) -> dict[str, Any]:
        """For `gesso.texture`."""
        return {
            name: option.kind(getattr(self, name))
            for name, option in TextureOptions.definitions().items()
            if getattr(self, switch_for(name), True)
        } | {"loras": {lora.file: round(lora.weight, 4) for lora in self.loras if lora.file}}


CLASSES = (GessoLora, GessoSettings)
