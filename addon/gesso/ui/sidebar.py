"""What the sidebar's panels share."""

from bpy.types import Context, UILayout

from gesso.ui import backend_box
from gesso.ui.settings import GessoSettings, switch_for
from gesso_backend.core.options import TextureOptions

_UNCHOSEN = {"seed": "Fixed", "strength": "From its colours", "density": "Per metre"}


class Sidebar:
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Gesso"


class Section(Sidebar):
    """Of the Paint panel."""

    bl_parent_id = "GESSO_PT_texture"
    bl_options = {"DEFAULT_CLOSED"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return backend_box.ready()


def labelled_column(layout: UILayout, heading: str = "") -> UILayout:
    column = layout.column(heading=heading)
    column.use_property_split, column.use_property_decorate = True, False
    return column


def draw_option(layout: UILayout, settings: GessoSettings, name: str) -> None:
    option = TextureOptions.definitions()[name]
    if option.default is not None:
        layout.prop(settings, name)
        return
    row = layout.row(heading=option.label.removesuffix(" prompt"))
    if getattr(settings, switch_for(name)):
        row.prop(settings, switch_for(name), text="")
        row.prop(settings, name, text="", slider=name == "strength")
    else:
        row.prop(settings, switch_for(name), text=_UNCHOSEN.get(name, "Custom"))
