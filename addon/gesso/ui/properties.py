"""Blender's properties, made from the options' one definition.

Blender stores a menu's choice as its number, so an item's number must never change.
"""

import zlib
from collections.abc import Collection, Mapping
from typing import Any, ClassVar

import bpy
from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, StringProperty
from bpy.types import Context, Scene

from gesso.api.feature import features
from gesso.jobs import scheduler
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import MAX_PROMPT_LENGTH, Option, Options

# Without a length, Blender's text field would stop at 1,024 bytes. A character takes up to four.
TEXT_BYTES = 4 * MAX_PROMPT_LENGTH + 4
# Blender 4.5 asks whether a path may be relative to the .blend, and earlier ones refuse the answer.
PATH_OPTIONS = {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()
_SIZES = (512, 1024, 2048, 4096, 8192)
_SWITCH_HELP = "Set this yourself, instead of leaving it to Gesso"


def switch_for(name: str) -> str:
    """The checkbox that turns an automatic option into a chosen one."""
    return f"use_{name}"


def menu_number(identifier: str) -> int:
    return zlib.crc32(identifier.encode()) >> 8  # menus pass it through a float32, which holds 24 bits


def about(option: Option) -> dict[str, Any]:
    return {"name": option.label, "description": option.help, "options": set()}


class OptionSettings:
    """Comes before `PropertyGroup` among the bases."""

    options: ClassVar[type[Options]]
    not_plain: ClassVar[Collection[str]] = ()  # the options that a subclass stores in its own way
    # For the options that are left to Gesso by default: the value once the user takes over, and the switch's label.
    first_values: ClassVar[dict[str, Any]] = {}
    switch_labels: ClassVar[dict[str, str]] = {}

    @classmethod
    def properties(cls) -> dict[str, Any]:
        """Made on registering, since some menus come from files. A subclass adds those for its lists."""
        found = {}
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
        found = {}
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
        known = cls.options.definitions().items()
        return {name: option for name, option in known if name not in cls.not_plain and option.kind is not tuple}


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
    return StringProperty(default=default, maxlen=TEXT_BYTES, **common)


def settings_for(scene: Scene, kind: str) -> Any:
    if not (name := features()[kind].settings):
        raise GessoError(Code.OPTION, f"A {kind} job has no panel of its own.")
    return getattr(scene, name)
