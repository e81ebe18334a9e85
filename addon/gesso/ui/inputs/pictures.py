"""Choosing a picture: from Blender's images, from a file, or by dropping one on the sidebar."""

from typing import Any

import bpy
from bpy.props import BoolProperty, StringProperty
from bpy.types import Context, FileHandler, Operator, UILayout

from gesso.scene.images import picture_files
from gesso.ui.operators import DropOperator
from gesso.ui.sidebar import Sidebar, current_tab
from gesso_backend.core.errors import Code, GessoError

_PREVIEW_ROWS = 3.2


def draw(layout: UILayout, holder: Any, name: str, placeholder: str) -> UILayout:
    """Returns the column beside the preview, for what goes with the picture."""
    beside = layout.row()
    beside.use_property_split = False
    if image := getattr(holder, name):
        beside.template_icon(image.preview_ensure().icon_id, scale=_PREVIEW_ROWS)
    column = beside.column()
    row = column.row(align=True)
    row.prop(holder, name, text="", placeholder=placeholder)
    row.operator(GESSO_OT_open_picture.bl_idname, text="", icon="FILEBROWSER").path = holder.path_from_id(name)
    return column


def _drop_path(context: Context) -> str:
    """The current tab's picture, or else its reference."""
    settings = current_tab(context).inputs(context)
    if hasattr(settings, "image"):
        return settings.path_from_id("image")
    return settings.style_in_use().path_from_id("reference_image") if settings and settings.has_style() else ""


class GESSO_OT_open_picture(DropOperator, Operator):
    bl_label = "Use as Gesso's Picture"
    bl_description = "Open a picture file. You can also drop one on the sidebar"
    bl_options = {"INTERNAL", "UNDO"}
    __annotations__ = {
        "filepath": StringProperty(subtype="FILE_PATH", options={"HIDDEN", "SKIP_SAVE"}),
        "filter_image": BoolProperty(default=True, options={"HIDDEN"}),
        "filter_folder": BoolProperty(default=True, options={"HIDDEN"}),
        "path": StringProperty(options={"HIDDEN", "SKIP_SAVE"}),  # of the property that is to hold it, from the scene
    }

    def act(self, context: Context) -> None:
        file = picture_files.picture_path(self.filepath)
        picture_files.require_picture(str(file), "picture")
        image = bpy.data.images.load(str(file), check_existing=True)
        if not (image.size[0] or picture_files.is_layered(image)):
            bpy.data.batch_remove([] if image.users else [image])
            raise GessoError(Code.FILE, f"{file.name} is damaged, or no picture that Blender can read.")
        holder, _, name = (self.path or _drop_path(context)).rpartition(".")
        setattr(context.scene.path_resolve(holder), name, image)


class GESSO_FH_pictures(FileHandler):
    bl_label, bl_import_operator = "Gesso", GESSO_OT_open_picture.bl_idname
    bl_file_extensions = ";".join(sorted(bpy.path.extensions_image))

    @classmethod
    def poll_drop(cls, context: Context) -> bool:
        """Only on Gesso's sidebar, so that a picture that is dropped into the view does what it always did."""
        region = context.region
        is_ours = region and region.type == "UI" and region.active_panel_category == Sidebar.bl_category
        return bool(is_ours and _drop_path(context))
