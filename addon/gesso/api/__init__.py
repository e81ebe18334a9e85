"""Gesso's public functions, and what the panel and the command line need besides."""

from gesso.api.batches import batch
from gesso.api.history import delete_take, show_take, takes
from gesso.api.recipes import recipe_options, save_recipe
from gesso.batching.batch import Batch, Report
from gesso.features.mesh.api import check_generation, check_picture, mesh, picture, splats, work_for
from gesso.features.splats.api import crop_splats, export_splats, import_splats, remove_floaters, thin_splats
from gesso.features.texture.api import check_texture, export_textures, filter_part_prompts, finish, texture
from gesso.jobs.job import Job, Result
from gesso.scene.history.material_takes import Take

__all__ = [
    "Batch",
    "Job",
    "Report",
    "Result",
    "Take",
    "batch",
    "check_generation",
    "check_picture",
    "check_texture",
    "crop_splats",
    "delete_take",
    "export_splats",
    "export_textures",
    "filter_part_prompts",
    "finish",
    "import_splats",
    "mesh",
    "picture",
    "recipe_options",
    "remove_floaters",
    "save_recipe",
    "show_take",
    "splats",
    "takes",
    "texture",
    "thin_splats",
    "work_for",
]
