"""What the sidebar's panels share."""

from bpy.types import Context, UILayout

from gesso.ui import backend_box
from gesso.ui.properties import OptionSettings, switch_for


class Sidebar:
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Gesso"


class Section(Sidebar):
    """A panel that starts closed, and shows once the backend is ready."""

    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return backend_box.ready()


def labelled_column(layout: UILayout, heading: str = "") -> UILayout:
    column = layout.column(heading=heading)
    column.use_property_split, column.use_property_decorate = True, False
    return column


def draw_option(layout: UILayout, settings: OptionSettings, name: str) -> None:
    option = settings.options.definitions()[name]
    if option.default is not None:
        layout.prop(settings, name)
        return
    row = layout.row(heading=option.label.removesuffix(" prompt"))
    if getattr(settings, switch_for(name)):
        row.prop(settings, switch_for(name), text="")
        is_share = name in settings.switch_labels and bool(option.limits and option.limits[1] == 1)
        row.prop(settings, name, text="", slider=is_share)
    else:
        label = settings.switch_labels.get(name, "Fixed" if name == "seed" else "Custom")
        row.prop(settings, switch_for(name), text=label)
