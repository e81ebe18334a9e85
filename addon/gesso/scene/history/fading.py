"""Fading a repaint into what lies beneath it. The mix is an image of its own, so it renders and exports as any take."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
from bpy.types import Image, Material, Object

from gesso.scene import images
from gesso.scene.history import material_takes, sharing
from gesso.scene.history.material_takes import FADE, STORE
from gesso.scene.history.takes import Take
from gesso.scene.images import pixels
from gesso_backend.core.data import ImageData, Texture
from gesso_backend.core.errors import Code, GessoError


def allow(material: Material, take: Take, under: Mapping[str, Image]) -> None:
    """Notes the images that the maps of a new take lie over, if there are any."""
    entry = STORE.entries(material)[take.key]
    if under:
        entry[FADE] = {"amount": 1.0, "beneath": dict(under), "full": {name: entry["maps"][name] for name in under}}


def beneath(material: Material, key: str) -> dict[str, Image]:
    fade = STORE.entries(material).get(key, {}).get(FADE)
    return {name: image for name, image in fade["beneath"].items() if image} if fade else {}


def amount_of(objects: Iterable[Object], take: Take) -> float | None:
    """None for a take that is no repaint."""
    return next((entry[FADE]["amount"] for entry in _entries(objects, take).values()), None)


def fade(objects: Sequence[Object], take: Take, amount: float) -> None:
    """All that can fail comes before anything changes."""
    if not (entries := _entries(objects, take)):
        raise GessoError(Code.INPUT, "Only a repaint of a region can be faded.")
    mixes: dict[tuple[Image, Image], dict[int, Texture]] = {}
    for entry in entries.values():
        for name, pair in _pairs(entry).items():
            if (shown := entry["maps"][name]) and shown != pair[1] and not images.is_untouched_result(shown):
                raise GessoError(Code.INPUT, f'You have painted on "{shown.name}", and fading would lose that.')
            if not all(pair):
                raise GessoError(Code.INPUT, "One of the images that this repaint is mixed from has been deleted.")
            if amount < 1 and pair not in mixes:
                mixes[pair] = _mixed(*pair, amount)

    @cache
    def faded(under: Image, full: Image) -> Image:
        stem = full.name.rpartition("_")[0] or full.name
        return images.new_result(stem, mixes[under, full], take.recipe, images.Encoding.of(full))

    sharing.make_own(objects, list(entries))
    replaced = set()
    for material, entry in _entries(objects, take).items():  # some of which are now copies
        for name, pair in _pairs(entry).items():
            replaced.add(entry["maps"][name])
            entry["maps"][name] = faded(*pair) if amount < 1 else pair[1]
        entry[FADE]["amount"] = amount
        if STORE.shown_key(material) == take.key:
            material_takes.show_on(material, take.key)
    material_takes.discard(filter(None, replaced))


def _entries(objects: Iterable[Object], take: Take) -> dict[Material, Any]:
    entries = {material: STORE.entries(material)[take.key] for material in material_takes.holding(objects, take)}
    return {material: entry for material, entry in entries.items() if FADE in entry}


def _pairs(entry: Any) -> dict[str, tuple[Image, Image]]:
    return {name: (under, entry[FADE]["full"][name]) for name, under in entry[FADE]["beneath"].items()}


def _mixed(under: Image, full: Image, amount: float) -> dict[int, Texture]:
    old = pixels.read_tiles(under)

    def mix(below: ImageData, above: ImageData) -> Texture:
        """Of the values as they are stored, as at a repaint's feathered edge. Those that agree stay bit for bit."""
        if (below.pixels.shape, below.pixels.dtype) != (above.pixels.shape, above.pixels.dtype):
            raise GessoError(Code.CHANGED, f'The image "{under.name}" has another size or depth than it had.')
        low, high = pixels.as_floats(below.pixels), pixels.as_floats(above.pixels)
        values = low + np.float32(amount) * (high - low)
        return images.as_png(values) if above.pixels.dtype == np.uint8 else values

    return {tile: mix(old.get(tile, new), new) for tile, new in pixels.read_tiles(full).items()}
