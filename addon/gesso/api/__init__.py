"""The public names that belong to no one feature."""

from gesso.api.exporting import export
from gesso.api.history import delete_take, fade_take, show_take, takes
from gesso.api.import_export import export_textures
from gesso.api.recipes import save_recipe
from gesso.jobs.job import Job, Result
from gesso.scene.history.takes import Take

__all__ = [
    "Job",
    "Result",
    "Take",
    "delete_take",
    "export",
    "export_textures",
    "fade_take",
    "save_recipe",
    "show_take",
    "takes",
]
