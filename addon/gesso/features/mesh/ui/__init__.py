"""The Mesh panel."""

from gesso.features.mesh.ui import generation, panel, settings

CLASSES = (*settings.CLASSES, *generation.CLASSES, *panel.CLASSES)
