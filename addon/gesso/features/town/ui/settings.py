"""The Town panel's settings, which are saved with the scene."""

from collections.abc import Mapping
from typing import Any

import bpy
from bpy.props import IntVectorProperty, PointerProperty
from bpy.types import Collection, Image, Object, PropertyGroup

from gesso.features.town import record, sources
from gesso.scene import targets
from gesso.scene.images import input_images
from gesso.ui.properties import OptionSettings, about
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.features.town.spec import MAX_SIDE, MIN_SIDE, TownOptions


class GessoTownSettings(OptionSettings, PropertyGroup):
    options = TownOptions
    not_plain = ["plan", "tree_collection"]
    first_values = {"grid": 0.5}
    switch_labels = {"grid": "Custom"}

    @classmethod
    def properties(cls) -> dict[str, Any]:
        known = cls.options.definitions()
        size = about(known["size"]) | {"description": "The width and the depth, in metres"}
        return super().properties() | {
            "size": IntVectorProperty(size=2, default=known["size"].default, min=MIN_SIDE, max=MAX_SIDE, **size),
            "plan": PointerProperty(type=Image, **about(known["plan"])),
            "tree_collection": PointerProperty(type=Collection, **about(known["tree_collection"])),
            "curves": PointerProperty(
                type=Collection,
                name="Curves",
                description='Roads to follow. Name a curve "water" or "keep out" for those',
            ),
            "town": PointerProperty(
                type=Object,
                name="Town",
                description="A town to extend or to redo part of. Without one, a new town is made",
                poll=lambda _, obj: record.root_of(obj) == obj,
            ),
            "marker": PointerProperty(
                type=Object,
                name="Redo under",
                description="An object, such as a plane, whose box covers the area to redo",
            ),
        }

    def keywords(self) -> dict[str, Any]:
        drawn = [obj for obj in targets.listed(self.curves) if obj.type == "CURVE"]
        if self.curves and not drawn:
            raise GessoError(Code.INPUT, f'The collection "{self.curves.name}" has no curves.')
        if self.town and not self.town.users_scene:  # this pointer keeps a deleted object in the file
            raise GessoError(Code.INPUT, f'"{self.town.name}" is no longer in a scene.', "Clear the Town field.")
        return super().keywords() | {
            "size": tuple(self.size),
            "plan": self.plan.name if self.plan else "",
            "tree_collection": self.tree_collection.name if self.tree_collection else "",
            "source": [obj.name for obj in (self.town, *drawn) if obj],
            "area": sources.area_under([self.marker], self.town) if self.town and self.marker else (),
        }

    def refill(self, keywords: Mapping[str, Any]) -> None:
        """The curves and the town stay as they are chosen."""
        options = TownOptions.from_keywords(**keywords)
        if options.plan:
            input_images.require(options.plan)
        self.set_plain_values(options)
        self.size, self.plan = options.size, input_images.loaded(options.plan) if options.plan else None
        self.tree_collection = bpy.data.collections.get(options.tree_collection)
