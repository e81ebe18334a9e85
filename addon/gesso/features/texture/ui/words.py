"""For a model with a fixed vocabulary: what it is, and menus of its words."""

from bpy.props import StringProperty
from bpy.types import Context, Menu, Operator, UILayout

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


def draw(layout: UILayout, context: Context) -> None:
    if not (model := limited_model(context)):
        return
    box = layout.box()
    paragraph(box, f"{model.label}: {model.description[0].lower()}{model.description[1:]}.", "INFO")
    box.menu(GESSO_MT_words.__name__, icon="ADD")
    box.operator(GESSO_OT_show_library.bl_idname, icon="IMPORT")
    prompt = context.scene.gesso.prompt
    if prompt.strip() and not model.understands(prompt):
        advice = "It knows no word of this prompt. Add one, or install Stable Diffusion, which takes any prompt."
        paragraph(box, advice, "ERROR")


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
