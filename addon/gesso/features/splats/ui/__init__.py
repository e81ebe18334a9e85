"""The Splats panel, and splats in the File menu."""

from gesso.features.splats.ui import file_menus, panel, settings

CLASSES = (settings.GessoSplatSettings, *file_menus.CLASSES, *panel.CLASSES)
register, unregister = file_menus.register, file_menus.unregister
