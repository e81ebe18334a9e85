"""Blender's properties, made from the options' one definition.

Blender stores a menu's choice as its number, so an item's number must never change.
"""

import zlib
from collections.abc import Collection, Mapping
from typing import Any, ClassVar

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)
from bpy.types import Context, Image, PropertyGroup, Scene

from gesso.api.feature import features
from gesso.jobs import scheduler
from gesso.scene.images import input_images, picture_files
from gesso_backend.core import job_kinds
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import MAX_PROMPT_LENGTH, Option, Options
from gesso_backend.core.registry.user_models import of_kind

# Without a length, Blender's text field would stop at 1,024 bytes. A character takes up to four.
TEXT_BYTES = 4 * MAX_PROMPT_LENGTH + 4
# Blender 4.5 asks whether a path may be relative to the .blend, and earlier ones refuse the answer.
PATH_OPTIONS = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()
STYLE = ("style", "reference", "reference_weight", "loras")  # the options that a set of assets shares
_SIZES = (512, 1024, 2048, 4096, 8192)
_SWITCH_HELP = "Set this yourself, instead of leaving it to Gesso"


def switch_for(name: str) -> str:
    """The checkbox that turns an automatic option into a chosen one."""
    return f"use_{name}"


def menu_number(identifier: str) -> int:
    return zlib.crc32(identifier.encode()) >> 8  # menus pass it through a float32, which holds 24 bits


def about(option: Option) -> dict[str, Any]:
    return {"name": option.label, "description": option.help, "options": set()}


def _style_options() -> dict[str, Option]:
    known = job_kinds.kinds()["texture"].options.definitions()
    return {name: known[name] for name in STYLE}


def _lora_names(_lora: object, _context: Context, _typed: str) -> list[tuple[str, str]]:
    return [(name, file.family_label) for name, file in of_kind("lora").items()]


class GessoLora(PropertyGroup):
    __annotations__ = {
        "file": StringProperty(
            name="LoRA", description="One from the model library", search=_lora_names, options=set()
        ),
        "weight": FloatProperty(name="Weight", default=1, soft_min=0, soft_max=2, options=set()),
    }


class StyleSettings:
    """The options in STYLE. A reference is one of Blender's images, or else the path of a file that is not open."""

    @classmethod
    def style_properties(cls) -> dict[str, Any]:
        known = _style_options()
        return {name: _property(name, known[name], known[name].default) for name in ("style", "reference_weight")} | {
            "reference": StringProperty(subtype="FILE_PATH", **about(known["reference"]) | {"options": PATH_OPTIONS}),
            "reference_image": PointerProperty(type=Image, **about(known["reference"])),
            "loras": CollectionProperty(type=GessoLora, **about(known["loras"])),
        }

    def style_keywords(self: Any) -> dict[str, Any]:
        image = self.reference_image
        return {
            "style": self.style,
            "reference": str(picture_files.file_of(image) or image.name) if image else self.reference,
            "reference_weight": round(self.reference_weight, 4),
            "loras": {lora.file: round(lora.weight, 4) for lora in self.loras if lora.file},
        }

    def set_style(self: Any, keywords: Mapping[str, Any]) -> None:
        """From checked options. One that is missing takes its default."""
        values = {name: keywords.get(name, option.default) for name, option in _style_options().items()}
        name = values["reference"]
        is_there = name in bpy.data.images or (name and picture_files.picture_path(name).is_file())
        self.reference_image = input_images.loaded(name) if is_there else None
        self.reference = "" if is_there else name
        self.style, self.reference_weight = values["style"], values["reference_weight"]
        self.loras.clear()
        for file, weight in dict(values["loras"]).items():
            lora = self.loras.add()
            lora.file, lora.weight = file, weight


class GessoSceneStyle(StyleSettings, PropertyGroup):
    """While it is pinned, it stands in for the style of every tab."""

    @classmethod
    def properties(cls) -> dict[str, Any]:
        about_pin = "Use one style in every tab. When it is unpinned, each tab has its own again"
        pinned = BoolProperty(name="Pinned Style", description=about_pin, options=set())
        return cls.style_properties() | {"pinned": pinned, "origin": StringProperty(options=set())}


class OptionSettings(StyleSettings):
    """Comes before `PropertyGroup` among the bases."""

    id_data: Scene
    options: ClassVar[type[Options]]
    not_plain: ClassVar[Collection[str]] = ()  # the options that a subclass stores in its own way
    # For the options that are left to Gesso by default: the value once the user takes over, and the switch's label.
    first_values: ClassVar[dict[str, Any]] = {}
    switch_labels: ClassVar[dict[str, str]] = {}

    @classmethod
    def has_style(cls) -> bool:
        return set(STYLE) <= cls.options.definitions().keys() - cls.not_plain

    def style_in_use(self) -> Any:
        """The settings that hold it: the scene's while they are pinned, and otherwise these."""
        return pinned if (pinned := self.id_data.gesso_style).pinned else self

    @classmethod
    def properties(cls) -> dict[str, Any]:
        """Made on registering, since some menus come from files. A subclass adds those for its lists."""
        found = cls.style_properties() if cls.has_style() else {}
        for name, option in cls._plain_options().items():
            default = option.default
            if default is None:
                default = cls.first_values.get(name, option.kind(option.limits[0]) if option.limits else "")
                explained = option.help if name in cls.switch_labels else _SWITCH_HELP
                found[switch_for(name)] = BoolProperty(name=option.label, description=explained, options=set())
            found[name] = _property(name, option, default)
        return found

    def keywords(self) -> dict[str, Any]:
        """For its options, without those that are left to Gesso."""
        found = self.style_in_use().style_keywords() if self.has_style() else {}
        for name, option in self._plain_options().items():
            if getattr(self, switch_for(name), True):
                value = option.kind(getattr(self, name))
                found[name] = round(value, 4) if option.kind is float else value  # Blender keeps them in 32 bits
        return found

    def refill(self, keywords: Mapping[str, Any]) -> None:
        """From a recipe's options."""
        self.set_plain_values(self.options.from_keywords(**keywords))

    def set_plain_values(self, options: Options, automatic: Mapping[str, Any] | None = None) -> None:
        """A value that is `automatic` anyway is left to Gesso again."""
        if self.has_style():
            self.set_style(vars(options))
        for name, option in self._plain_options().items():
            value = getattr(options, name)
            if option.default is None:
                setattr(self, switch_for(name), value not in (None, automatic.get(name) if automatic else None))
            if name == "size":
                value = str(min((abs(size - value), size) for size in _sizes(option))[1])
            if value is not None:
                setattr(self, name, value)

    @classmethod
    def _plain_options(cls) -> dict[str, Option]:
        known, others = cls.options.definitions().items(), {*cls.not_plain, *(STYLE if cls.has_style() else ())}
        return {name: option for name, option in known if name not in others and option.kind is not tuple}


def _on_typing(_settings: object, context: Context) -> None:
    if context.area:  # and not a script in the background
        scheduler.expect_job()


def _sizes(option: Option) -> list[int]:
    return [size for size in _SIZES if not option.limits or size <= option.limits[1]]


def _property(name: str, option: Option, default: Any) -> Any:
    common = about(option)
    if name == "prompt":
        common |= {"update": _on_typing, "options": {"TEXTEDIT_UPDATE"}}
    if name == "size":
        sizes = [(str(size), f"{size} px", "", size) for size in _sizes(option)]
        return EnumProperty(items=sizes, default=str(default), **common)
    if option.choices:
        items = [(value, option.label_of(value), text, menu_number(value)) for value, text in option.choices.items()]
        return EnumProperty(items=items, default=default, **common)
    if option.limits:
        number = IntProperty if option.kind is int else FloatProperty
        return number(default=default, min=option.limits[0], max=option.limits[1], **common)
    if option.kind is bool:
        return BoolProperty(default=default, **common)
    return text_property(default=default, **common)


def text_property(**about: Any) -> Any:
    """It changes with every key, so that a panel can show all of a long text as it is typed."""
    return StringProperty(maxlen=TEXT_BYTES, **about | {"options": {"TEXTEDIT_UPDATE"}})


def settings_for(scene: Scene, kind: str) -> Any:
    if not (name := features()[kind].settings):
        raise GessoError(Code.OPTION, f"A {kind} job has no tab of its own.")
    return getattr(scene, name)
