"""The sidebar: properties, operators, panels and the live preview."""

import bpy

from gesso.jobs import scheduler
from gesso.ui import job_status, preview, settings, texture_panel, viewports, words

_CLASSES = (*settings.CLASSES, *job_status.CLASSES, *words.CLASSES, *texture_panel.CLASSES)


def register() -> None:
    for cls in _CLASSES:
        bpy.utils.register_class(cls)
    bpy.types.Scene.gesso = bpy.props.PointerProperty(type=settings.GessoSettings)
    scheduler.observers.append(viewports.update)
    preview.register()


def unregister() -> None:
    scheduler.shut_down()
    scheduler.observers.remove(viewports.update)
    preview.unregister()
    del bpy.types.Scene.gesso
    for cls in reversed(_CLASSES):
        bpy.utils.unregister_class(cls)
