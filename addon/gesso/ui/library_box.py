"""The model library in the preferences."""

import bpy
from bpy.props import BoolProperty, StringProperty
from bpy.types import AddonPreferences, Context, Event, Operator, UILayout

from gesso import models
from gesso.client import library
from gesso.jobs import scheduler
from gesso.ui import prefs, status
from gesso.ui.operators import FileBrowserOperator, GessoOperator, PolledOperator
from gesso.ui.sidebar import DIALOG_WIDTH, paragraph, region_width
from gesso_backend.core.errors import GessoError
from gesso_backend.core.registry.user_models import user_models

_MOST_OWN = 12  # buttons; a ComfyUI folder can hold a thousand LoRAs
_ICONS = {"ready": "CHECKMARK", "partly downloaded": "PAUSE", "file is gone": "ERROR"}
_BUTTON_WIDTH, _MARGINS = 150, 50  # pixels, at an interface scale of 1


def draw(layout: UILayout, chosen: AddonPreferences) -> None:
    """Every model as a button, so that all fit in the window, and below those the one that was clicked."""
    try:
        entries = library.entries()
    except GessoError as error:
        paragraph(layout, str(error), "ERROR")
        return
    status.draw_online_switch(layout)
    recommended, why_not = None, ""
    try:
        recommended = library.recommended()
    except GessoError as error:
        why_not = str(error)
    _draw_sources(layout, recommended)
    for entry in entries:
        status.draw_task(layout, models.subject(entry.name))
    own = [entry for entry in entries if entry.path]
    if len(own) > _MOST_OWN:
        layout.prop(chosen, "search", text="", icon="VIEWZOOM", placeholder=f"Search your {len(own)} files")
        own = [entry for entry in own if chosen.search.lower() in entry.name.lower()]
    listed = sorted((entry for entry in entries if not entry.path), key=lambda entry: entry.label.casefold())
    shown = next((entry for entry in entries if entry.name == chosen.entry), entries[0])
    _draw_buttons(column := layout.column(align=True), listed + own[:_MOST_OWN], shown, recommended)
    _draw_entry(column.box().column(align=True), shown)
    paragraph(layout, why_not, "INFO")


def _draw_sources(layout: UILayout, recommended: library.RecommendedSet | None) -> None:
    """The recommended set's download, and the user's own files."""
    row, subject = layout.row(), models.subject(library.RECOMMENDED)
    if recommended and recommended.download_megabytes and not scheduler.busy_with(subject):
        text = f"{'Resume' if recommended.started else 'Download'} Recommended ({recommended.size})"
        button = row.operator(GESSO_OT_get_model.bl_idname, text=text, translate=False, icon="SOLO_ON")
        button.name = library.RECOMMENDED
    row.operator(GESSO_OT_add_models.bl_idname, icon="FILEBROWSER")
    status.draw_task(layout, subject)
    status.draw_task(layout, models.ADDING)


def _draw_buttons(
    layout: UILayout,
    entries: list[library.LibraryEntry],
    shown: library.LibraryEntry,
    recommended: library.RecommendedSet | None,
) -> None:
    starred = {entry.name for entry in recommended.entries.values()} if recommended else set()
    columns = max(int(region_width() - _MARGINS) // _BUTTON_WIDTH, 1)
    grid = layout.grid_flow(row_major=True, columns=columns, even_columns=True, align=True)
    for entry in entries:
        icon = _ICONS.get(entry.status, "SOLO_ON" if entry.name in starred else "DOT")
        looks = {"text": entry.label, "translate": False, "icon": icon, "depress": entry is shown}
        grid.operator(GESSO_OT_show_model.bl_idname, **looks).name = entry.name


def _draw_entry(box: UILayout, entry: library.LibraryEntry) -> None:
    row, downloading = box.row(), scheduler.busy_with(models.subject(entry.name))
    row.label(text=entry.label, translate=False)
    buttons = row.row()
    buttons.alignment, buttons.enabled = "RIGHT", not downloading
    if not downloading:
        buttons.label(text=entry.status.capitalize())
    if entry.download_megabytes:
        text = "Resume" if entry.status == "partly downloaded" and not downloading else "Download"
        buttons.operator(GESSO_OT_get_model.bl_idname, text=text, icon="IMPORT").name = entry.name
    if entry.removable:
        icon = "X" if entry.path else "TRASH"
        buttons.operator(GESSO_OT_remove_model.bl_idname, text="", icon=icon).name = entry.name
    origin = entry.path or f"Licence: {', '.join(entry.licences)}"
    paragraph(box, f"{entry.description}. {entry.needs} {origin}", "NONE")


class GESSO_OT_show_model(GessoOperator, Operator):
    bl_label = "Show a Model"
    bl_description = "Show what it is for, what it needs and its licence. A star recommends it for this machine"
    __annotations__ = {"name": StringProperty(options={"HIDDEN"})}

    def act(self, context: Context) -> None:
        if chosen := prefs.preferences():
            chosen.entry = self.name


class GESSO_OT_get_model(PolledOperator, Operator):
    bl_label = "Download a Model"
    bl_description = "Show the sizes and licences, then download from the model hub"
    __annotations__ = {
        "name": StringProperty(options={"HIDDEN"}),
        "accept_licence": BoolProperty(options={"HIDDEN", "SKIP_SAVE"}),
    }

    @classmethod
    def require(cls, context: Context) -> None:
        models.require_downloads()

    def invoke(self, context: Context, event: Event) -> set[str]:
        self.accept_licence = bool(library.terms(self.name))  # only the dialog, which shows them, runs it from here
        confirm = "Accept and Download" if self.accept_licence else "Download"
        return context.window_manager.invoke_props_dialog(self, width=DIALOG_WIDTH, confirm_text=confirm)

    def draw(self, context: Context) -> None:
        for number, line in enumerate(library.offer(self.name)):
            paragraph(self.layout, line, "DOT" if number else "IMPORT", width=DIALOG_WIDTH)
        for source in library.lacking(self.name):
            if source.terms_url:
                text = f"Read the {source.licence}"
                self.layout.operator("wm.url_open", text=text, translate=False, icon="URL").url = source.terms_url

    def act(self, context: Context) -> None:
        models.get(self.name, accept_licence=self.accept_licence, wait=False)


class GESSO_OT_remove_model(GessoOperator, Operator):
    bl_label = "Remove"
    bl_description = "Delete what Gesso downloaded. A file of your own is only taken off the list"
    __annotations__ = {"name": StringProperty(options={"HIDDEN"})}

    def invoke(self, context: Context, event: Event) -> set[str]:
        if self.name in user_models():
            return self.execute(context)
        title = f"Delete the download of {self.name}?"
        return context.window_manager.invoke_confirm(self, event, title=title, confirm_text="Delete", translate=False)

    def act(self, context: Context) -> None:
        self.report({"INFO"}, str(models.remove(self.name)))


class GESSO_OT_add_models(FileBrowserOperator, Operator):
    bl_label = "Add File or Folder"
    bl_description = "Use a checkpoint, a LoRA, or a whole diffusers, ComfyUI or A1111 models folder, where it lies"
    __annotations__ = {
        "filepath": StringProperty(subtype="FILE_PATH", options={"HIDDEN", "SKIP_SAVE"}),
        "filter_glob": StringProperty(default="*.safetensors", options={"HIDDEN"}),
    }

    def act(self, context: Context) -> None:
        models.add(bpy.path.abspath(self.filepath), wait=False)
