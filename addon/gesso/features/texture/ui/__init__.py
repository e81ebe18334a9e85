"""The Paint and Takes panels, and the live preview."""

from gesso.features.texture.ui import direction_panel, panel, preview, settings, takes_panel, words

CLASSES = (*settings.CLASSES, *words.CLASSES, *panel.CLASSES, *direction_panel.CLASSES, *takes_panel.CLASSES)
register, unregister = preview.register, preview.unregister
