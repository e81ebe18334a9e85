"""The sidebar and the preferences, and what the features' panels share."""

from types import ModuleType

import bpy

from gesso import feature_list
from gesso.api.feature import features
from gesso.jobs import scheduler
from gesso.ui import (
    backend_box,
    batch_panel,
    files_panel,
    library_box,
    model_choice,
    preferences,
    prefs,
    status,
    takes_box,
    viewports,
)
from gesso.ui.properties import OptionSettings

_MODULES = (status, backend_box, library_box, preferences, model_choice, takes_box, batch_panel, files_panel)


def register(extension: str = "gesso") -> None:
    """`extension` is the module under which Blender knows Gesso, and keeps its preferences."""
    preferences.GessoPreferences.bl_idname = prefs.EXTENSION = extension
    for module in _modules():
        for cls in module.CLASSES:
            if issubclass(cls, OptionSettings):
                cls.__annotations__ = cls.properties()
            bpy.utils.register_class(cls)
        getattr(module, "register", lambda: None)()
    for name, cls in _scene_settings().items():
        setattr(bpy.types.Scene, name, bpy.props.PointerProperty(type=cls))
    scheduler.observers.append(viewports.update)
    preferences.apply()


def unregister() -> None:
    scheduler.shut_down()
    scheduler.observers.remove(viewports.update)
    for name in _scene_settings():
        delattr(bpy.types.Scene, name)
    for module in reversed(_modules()):
        getattr(module, "unregister", lambda: None)()
        for cls in reversed(module.CLASSES):
            bpy.utils.unregister_class(cls)


def _modules() -> list[ModuleType]:
    return [*feature_list.modules("ui").values(), *_MODULES]


def _scene_settings() -> dict[str, type]:
    groups = [cls for module in _modules() for cls in module.CLASSES if issubclass(cls, OptionSettings)]
    return {features()[cls.options.kind].settings: cls for cls in groups} | {
        "gesso_batch": batch_panel.GessoBatchSettings
    }
