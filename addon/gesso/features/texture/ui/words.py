"""For a model with a fixed vocabulary: what it is, and menus of its words."""

from collections.abc import Iterator

from bpy.props import StringProperty
from bpy.types import Context, Menu, Operator, UILayout

from gesso.ui import prefs
from gesso.ui.model_choice import GESSO_OT_show_library
from gesso.ui.operators import UndoOperator
from gesso.ui.sidebar import paragraph
from gesso_backend.core.errors import GessoError
from gesso_backend.core.registry.model import Model
from gesso_backend.features.texture.spec import TextureOptions

_HEADINGS = {"weathering": "Wear", "colours": "Colour", "materials": "Material"}
_COLUMN_LENGTH = 16


def limited_model(context: Context) -> Model | None:
    try:
        model = TextureOptions("any", context.scene.gesso.model).candidates()[0]
    except GessoError:  # which the Generate button explains
        return None
    return model if model.words else None


def draw(layout: UILayout, context: Context, model: Model) -> None:
    chosen = prefs.preferences()
    explains = not chosen or chosen.explain_starter
    column = layout.column(align=True)
    row = column.row(align=True)
    row.menu(GESSO_MT_words.__name__, icon="ADD")
    if chosen:
        row.prop(chosen, "explain_starter", text="", icon="QUESTION")
    if explains:
        box = column.box()
        paragraph(box, f"{model.label}: {model.description[0].lower()}{model.description[1:]}.", "NONE")
        box.operator(GESSO_OT_show_library.bl_idname, icon="IMPORT")
    prompt = context.scene.gesso.prompt
    is_typing = any(word.startswith(prompt.lower().strip().rpartition(" ")[2]) for word in _all_words(model))
    if not (is_typing or model.understands(prompt)):
        paragraph(layout, "It knows none of these words. Add one, or get a model that takes any prompt.", "INFO")


def fold_explanation(context: Context) -> None:
    """Whoever has painted with the model has read what it is."""
    if (chosen := prefs.preferences()) and chosen.explain_starter and limited_model(context):
        chosen.explain_starter, context.preferences.is_dirty = False, True


def _all_words(model: Model) -> Iterator[str]:
    return (word for kind in _HEADINGS for group in model.words[kind] for word in group.split())


class GESSO_MT_words(Menu):
    bl_label = "Words It Knows"

    def draw(self, context: Context) -> None:
        if not (model := limited_model(context)):
            return
        row = self.layout.row()
        for kind, heading in _HEADINGS.items():
            for number, group in enumerate(model.words[kind]):
                if number % _COLUMN_LENGTH == 0:
                    column = row.column()
                    column.label(text="" if number else heading)
                    column.separator()
                button = column.operator(GESSO_OT_add_word.bl_idname, text=group.split()[0], translate=False)
                button.word = group.split()[0]


class GESSO_OT_add_word(UndoOperator, Operator):
    bl_label = "Add Word"
    bl_description = "Add this word to the prompt"
    __annotations__ = {"word": StringProperty()}

    def act(self, context: Context) -> None:
        settings = context.scene.gesso
        settings.prompt = f"{settings.prompt.strip()} {self.word}".strip()
