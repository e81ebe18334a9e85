"""Gesso's public functions, and what the panel and the command line need besides."""

from gesso.api.painting import check_texture, export_textures, finish, for_these, texture
from gesso.api.recipes import recipe_options, save_recipe
from gesso.api.sculpting import check_mesh, check_picture, mesh, picture
from gesso.api.switching import delete_take, show_take, takes
from gesso.jobs.job import Job, Result
from gesso.scene.takes import Take

__all__ = [
    "Job",
    "Result",
    "Take",
    "check_mesh",
    "check_picture",
    "check_texture",
    "delete_take",
    "export_textures",
    "finish",
    "for_these",
    "mesh",
    "picture",
    "recipe_options",
    "save_recipe",
    "show_take",
    "takes",
    "texture",
]
