"""The sidebar and the preferences: properties, operators, panels and the live preview."""

import bpy

from gesso.features.mesh.ui import generation
from gesso.features.mesh.ui import panel as mesh_panel
from gesso.features.mesh.ui import settings as mesh_settings
from gesso.features.splats.ui import file_menus
from gesso.features.splats.ui import panel as splats_panel
from gesso.features.texture.ui import direction_panel, preview, settings, words
from gesso.features.texture.ui import panel as texture_panel
from gesso.jobs import scheduler
from gesso.ui import (
    backend_box,
    batch_panel,
    files_panel,
    job_status,
    library_box,
    model_choice,
    preferences,
    prefs,
    takes_panel,
    task_status,
    viewports,
)

_SETTINGS = (settings, mesh_settings)
_MODULES = (
    job_status,
    task_status,
    backend_box,
    library_box,
    preferences,
    model_choice,
    words,
    generation,
    file_menus,
)
_PANELS = (texture_panel, direction_panel, takes_panel, mesh_panel, splats_panel, batch_panel, files_panel)
_CLASSES = [cls for module in (*_SETTINGS, *_MODULES, *_PANELS) for cls in module.CLASSES]


def register(extension: str = "gesso") -> None:
    """`extension` is the module under which Blender knows Gesso, and keeps its preferences."""
    preferences.GessoPreferences.bl_idname = prefs.EXTENSION = extension
    settings.GessoSettings.__annotations__ = settings.properties()
    for cls in _CLASSES:
        bpy.utils.register_class(cls)
    bpy.types.Scene.gesso = bpy.props.PointerProperty(type=settings.GessoSettings)
    bpy.types.Scene.gesso_mesh = bpy.props.PointerProperty(type=mesh_settings.GessoMeshSettings)
    bpy.types.Scene.gesso_splats = bpy.props.PointerProperty(type=mesh_settings.GessoSplatSettings)
    bpy.types.Scene.gesso_batch = bpy.props.PointerProperty(type=batch_panel.GessoBatchSettings)
    file_menus.register()
    scheduler.observers.append(viewports.update)
    preview.register()
    preferences.apply()


def unregister() -> None:
    scheduler.shut_down()
    scheduler.observers.remove(viewports.update)
    preview.unregister()
    takes_panel.unregister()
    file_menus.unregister()
    del bpy.types.Scene.gesso, bpy.types.Scene.gesso_mesh, bpy.types.Scene.gesso_splats, bpy.types.Scene.gesso_batch
    for cls in reversed(_CLASSES):
        bpy.utils.unregister_class(cls)
