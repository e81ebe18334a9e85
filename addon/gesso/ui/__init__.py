"""The sidebar and the preferences, and what the features' panels share."""

import importlib
import pkgutil
import sys
from types import ModuleType
from typing import Any

import bpy
from bpy.types import bpy_struct

from gesso import feature_list
from gesso.api.feature import features
from gesso.jobs import scheduler
from gesso.ui import batch_panel, preferences, prefs, viewports
from gesso.ui.properties import GessoSceneStyle, OptionSettings
from gesso.ui.sidebar import Tab


def register(extension: str = "gesso") -> None:
    """`extension` is the module under which Blender knows Gesso, and keeps its preferences."""
    preferences.GessoPreferences.bl_idname = prefs.EXTENSION = extension
    for cls in _classes():
        if issubclass(cls, OptionSettings | GessoSceneStyle):
            cls.__annotations__ = cls.properties()
        bpy.utils.register_class(cls)
    for name, cls in _scene_settings().items():
        setattr(bpy.types.Scene, name, bpy.props.PointerProperty(type=cls))
    _call_each("register")
    scheduler.observers.append(viewports.update)
    preferences.apply()


def unregister() -> None:
    scheduler.shut_down()
    scheduler.observers.remove(viewports.update)
    _call_each("unregister")
    for name in _scene_settings():
        delattr(bpy.types.Scene, name)
    for cls in reversed(_classes()):
        bpy.utils.unregister_class(cls)


def _modules() -> list[ModuleType]:
    """Those in each feature's `ui` package, and in this one."""
    return [
        importlib.import_module(module.name)
        for package in (*feature_list.modules("ui").values(), sys.modules[__name__])
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    ]


def _classes() -> list[Any]:
    """Blender's classes that they define, in that order, but what a class holds or lies in comes before it."""
    members = [(module, each) for module in _modules() for each in vars(module).values() if isinstance(each, type)]
    found = [cls for module, cls in members if cls.__module__ == module.__name__ and issubclass(cls, bpy_struct)]
    return sorted(found, key=_depth)


def _depth(cls: type) -> int:
    return 1 if issubclass(cls, OptionSettings | Tab) else 2 if hasattr(cls, "bl_parent_id") else 0


def _call_each(name: str) -> None:
    for module in _modules():
        getattr(module, name, lambda: None)()


def _scene_settings() -> dict[str, type]:
    own = {features()[cls.options.kind].settings: cls for cls in _classes() if issubclass(cls, OptionSettings)}
    return own | {"gesso_batch": batch_panel.GessoBatchSettings, "gesso_style": GessoSceneStyle}
