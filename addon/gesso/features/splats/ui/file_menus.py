"""Splats in File > Import, File > Export and the Add menu, and dropping their files."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy.types import Context, Event, FileHandler, Menu, Operator
from bpy_extras.io_utils import poll_file_object_drop

from gesso.features.splats import api
from gesso.scene.splats import data, objects
from gesso.ui import viewports
from gesso.ui.navigation import menus
from gesso.ui.operators import DropOperator, FileBrowserOperator, PolledOperator
from gesso_backend.core.splats.files import AXES, FORMATS, READABLE

_FORMATS = [
    (".ply", "PLY", "Exact, and read by every program"),
    (".spz", "SPZ", "About a tenth of the size"),
    (".splat", "SPLAT", "For simple web viewers. It has no view-dependent colour"),
]


def _file_properties(suffixes: Iterable[str], automatic: str) -> dict[str, Any]:
    axes = [(objects.AUTO, "Auto", automatic), *((axis, axis, "") for axis in AXES)]
    return {
        "filepath": StringProperty(subtype="FILE_PATH", options={"HIDDEN"}),
        "filter_glob": StringProperty(default=";".join(f"*{suffix}" for suffix in suffixes), options={"HIDDEN"}),
        "up": EnumProperty(name="Up", description="The axis that points up in the file", items=axes),
    }


class GESSO_OT_import_splats(DropOperator, Operator):
    bl_label = "Import Splats"
    bl_description = "Add the Gaussian splats of a file"
    bl_options = {"REGISTER"}
    __annotations__ = _file_properties(READABLE, "As most files of its format have it: -Y, or Y in SPZ and glTF")
    __annotations__["filepath"] = StringProperty(subtype="FILE_PATH", options={"HIDDEN", "SKIP_SAVE"})

    def act(self, context: Context) -> None:
        result = api.import_splats(self.filepath, up=self.up)
        viewports.show_materials(context.screen.areas if context.screen else ())
        self.tell(f"Imported {data.count(result.objects[0]):,} splats.", result.notes)


class GESSO_FH_splats(FileHandler):
    """Not glTF, since that is far more often a mesh, and every drop of one would then ask which it is."""

    bl_label, bl_import_operator = "Gaussian Splats", GESSO_OT_import_splats.bl_idname
    bl_file_extensions = ";".join(suffix for suffix in READABLE if suffix not in (".glb", ".gltf", ".json"))

    @classmethod
    def poll_drop(cls, context: Context) -> bool:
        return poll_file_object_drop(context)


class GESSO_OT_export_splats(FileBrowserOperator, PolledOperator, Operator):
    bl_label = "Export Splats"
    bl_description = "Write the selected Gaussian splats as one file"
    bl_options = {"REGISTER"}
    __annotations__ = {"format": EnumProperty(name="Format", items=_FORMATS)} | _file_properties(
        FORMATS, "As they were imported, or else as most files of the format have it"
    )
    __annotations__["check_existing"] = BoolProperty(default=True, options={"HIDDEN"})

    @classmethod
    def require(cls, context: Context) -> None:
        objects.among(context.selected_objects)

    def invoke(self, context: Context, event: Event) -> set[str]:
        self.filepath: str = self.filepath or bpy.path.clean_name(context.selected_objects[0].name) + self.format
        self._agreed = self.format
        return super().invoke(context, event)

    def check(self, context: Context) -> bool:
        """The browser calls it after each change, so that its warning about overwriting is of the right file."""
        before, path = self.filepath, Path(self.filepath)
        if path.suffix.lower() in FORMATS and path.suffix.lower() != self.format:
            if self.format == getattr(self, "_agreed", self.format):  # so it is the name that was changed
                self.format: str = path.suffix.lower()
            else:
                self.filepath = before.removesuffix(path.suffix) + self.format
        self.filepath, self._agreed = bpy.path.ensure_ext(self.filepath, self.format), self.format
        return self.filepath != before

    def act(self, context: Context) -> None:
        self.check(context)
        exported = api.export_splats(context.selected_objects, self.filepath, up=self.up)
        self.tell(f"Wrote {exported.files[0].name}.", exported.notes)


def _offer_import(menu: Menu, context: Context) -> None:
    menu.layout.operator(GESSO_OT_import_splats.bl_idname, text="Gaussian Splats (.ply/.splat/.spz/.sog/.glb)")


def _offer_add(menu: Menu, context: Context) -> None:
    menu.layout.operator_context = "INVOKE_DEFAULT"
    menu.layout.operator(GESSO_OT_import_splats.bl_idname, text="Splats from a File...", icon="IMPORT")


def _offer_export(menu: Menu, context: Context) -> None:
    menu.layout.operator(GESSO_OT_export_splats.bl_idname, text=f"Gaussian Splats ({'/'.join(FORMATS)})")


def register() -> None:
    bpy.types.TOPBAR_MT_file_import.append(_offer_import)
    bpy.types.TOPBAR_MT_file_export.append(_offer_export)
    menus.GESSO_MT_add.append(_offer_add)


def unregister() -> None:
    bpy.types.TOPBAR_MT_file_import.remove(_offer_import)
    bpy.types.TOPBAR_MT_file_export.remove(_offer_export)
    menus.GESSO_MT_add.remove(_offer_add)
