"""The sidebar and the preferences: properties, operators, panels and the live preview."""

import bpy

from gesso.jobs import scheduler
from gesso.ui import (
    backend_box,
    batch_panel,
    chore_status,
    direction_panel,
    files_panel,
    job_status,
    library_box,
    mesh_panel,
    mesh_settings,
    model_choice,
    preferences,
    preview,
    sculpting,
    settings,
    splat_files,
    splats_panel,
    stored,
    takes_panel,
    texture_panel,
    viewports,
    words,
)

_SETTINGS = (settings, mesh_settings)
_MODULES = (
    job_status,
    chore_status,
    backend_box,
    library_box,
    preferences,
    model_choice,
    words,
    sculpting,
    splat_files,
)
_PANELS = (texture_panel, direction_panel, takes_panel, mesh_panel, splats_panel, batch_panel, files_panel)
_CLASSES = [cls for module in (*_SETTINGS, *_MODULES, *_PANELS) for cls in module.CLASSES]


def register(extension: str = "gesso") -> None:
    """`extension` is the module under which Blender knows Gesso, and keeps its preferences."""
    preferences.GessoPreferences.bl_idname = stored.EXTENSION = extension
    settings.GessoSettings.__annotations__ = settings.properties()
    for cls in _CLASSES:
        bpy.utils.register_class(cls)
    bpy.types.Scene.gesso = bpy.props.PointerProperty(type=settings.GessoSettings)
    bpy.types.Scene.gesso_mesh = bpy.props.PointerProperty(type=mesh_settings.GessoMeshSettings)
    bpy.types.Scene.gesso_splats = bpy.props.PointerProperty(type=mesh_settings.GessoSplatSettings)
    bpy.types.Scene.gesso_batch = bpy.props.PointerProperty(type=batch_panel.GessoBatchSettings)
    splat_files.register()
    scheduler.observers.append(viewports.update)
    preview.register()
    preferences.apply()


def unregister() -> None:
    scheduler.shut_down()
    scheduler.observers.remove(viewports.update)
    preview.unregister()
    takes_panel.unregister()
    splat_files.unregister()
    del bpy.types.Scene.gesso, bpy.types.Scene.gesso_mesh, bpy.types.Scene.gesso_splats, bpy.types.Scene.gesso_batch
    for cls in reversed(_CLASSES):
        bpy.utils.unregister_class(cls)
