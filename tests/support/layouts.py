"""Drawing panels without a window. Each call is checked against this Blender's own definition of it."""

from inspect import isfunction
from types import SimpleNamespace

import bpy
from bpy.types import Menu, Panel, UILayout

from gesso import ui

_NESTING = ("row", "column", "split", "box", "grid_flow", "column_flow")


class Layout:
    """It adds what it shows to `texts`: labels, the values of text fields, and the labels of enabled buttons."""

    def __init__(self, texts):
        vars(self).update(texts=texts, operator_context="INVOKE_DEFAULT")

    def __setattr__(self, name, value):
        assert name in UILayout.bl_rna.properties, name
        vars(self)[name] = value

    def __getattr__(self, name):
        parameters = UILayout.bl_rna.functions[name].parameters

        def call(*arguments, **given):
            given |= dict(zip(parameters.keys(), arguments, strict=False))
            for key, value in given.items():
                assert parameters[key].type != "ENUM" or value in parameters[key].enum_items, (name, key, value)
            if name in _NESTING:
                return Layout(self.texts)
            if name == "operator":
                group, _, rest = given["operator"].partition(".")
                operator = getattr(getattr(bpy.ops, group), rest)
                self.texts.extend([given.get("text") or operator.get_rna_type().name] * operator.poll())
                return SimpleNamespace()
            if name == "prop":
                self.texts.append(getattr(given["data"], given["property"]))
            self.texts.extend(filter(None, [given.get("text")]))
            return None

        return call


def drawn(tab, monkeypatch):
    """All that the sidebar shows in that tab, with its sections and menus open."""
    bpy.context.window_manager.gesso_tab, texts = tab, []
    preferences = SimpleNamespace(system=SimpleNamespace(ui_scale=1), ui_styles=bpy.context.preferences.ui_styles)
    window = SimpleNamespace(region=SimpleNamespace(width=280, height=900), preferences=preferences)
    classes, shown = [cls for cls in ui._classes() if issubclass(cls, Panel | Menu)], {""}
    with monkeypatch.context() as patch:
        for module in (ui.sidebar, ui.takes_box):
            patch.setattr(module, "bpy", SimpleNamespace(context=window, utils=bpy.utils))
        for cls in classes:
            if getattr(cls, "bl_parent_id", "") in shown and getattr(cls, "poll", lambda _: True)(bpy.context):
                shown.add(cls.__name__)
                _Instance(cls, Layout(texts)).draw(bpy.context)
    return texts


class _Instance:
    """Only Blender can make a real one of a registered class."""

    def __init__(self, cls, layout):
        self._cls, self.layout = cls, layout

    @property
    def __class__(self):
        return self._cls

    def __getattr__(self, name):
        return member.__get__(self) if isfunction(member := getattr(self._cls, name)) else member
