"""Whether a repaint can be made in the texture that is there, which keeps every other texel as it is."""

from collections.abc import Mapping
from dataclasses import dataclass

from bpy.types import Object
from mathutils import Matrix

from gesso.features.texture.texture_sets import TextureSet
from gesso.scene.history import material_takes
from gesso.scene.images import Encoding
from gesso.scene.shading import attributes, materials
from gesso_backend.core.data import COLOUR, REGION
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import MAX_SIZE
from gesso_backend.features.texture.spec import TextureOptions


@dataclass(frozen=True)
class InPlace:
    pictures: dict[str, dict[int, int]]  # map: tile: its place among the request's pictures
    encoding: Encoding  # of the colour
    images: dict[str, int]  # map: the session_uid of the image that is painted over


def in_place(
    texture_set: TextureSet, objects: Mapping[int, Object], options: TextureOptions, pictures: attributes.Pictures
) -> InPlace | None:
    """None where the colours are flat, on vertices, or on other UVs: they are then baked into a new texture."""
    owners, obj = texture_set.materials(objects), objects[next(iter(texture_set.slots))]
    colours = [attributes.base_colour_source(material, obj) for material in owners]
    image = colours[0] and colours[0].image
    maps = material_takes.maps_of(owners[0], material_takes.shown_key(owners[0])).maps
    layout = image, texture_set.uv_map, Matrix()
    fits = all(each and (each.image, each.uv_map, each.mapping) == layout for each in colours)
    # Gesso's node takes the place of a picture inside a group, and so of whatever follows that picture there.
    sources = map(materials.colour_picture, owners)
    fits &= all(not source.groups or (source.exact and source.scale == (1, 1, 1)) for source in sources)
    if not image or not fits or texture_set.needs_new_map or (image.source == "TILED") != texture_set.udim:
        if maps.keys() - {COLOUR, REGION}:
            cause = (
                f'A region of "{texture_set.name}" cannot move to other UVs, since its other maps would stay behind.'
            )
            raise GessoError(Code.INPUT, cause, "Repaint it on the UVs that it has.")
        image = None
    wanted = ["roughness", "metallic"] if options.pbr else []
    maps = {name: each for name, each in maps.items() if image and each.size[:] == image.size[:]}
    if not maps.keys() >= set(wanted):
        cause = f'"{texture_set.name}" has no PBR maps from Gesso, so a region has none to be painted into.'
        raise GessoError(Code.INPUT, cause, "Turn PBR off, or paint the whole with it first.")
    if not image:
        return None
    if max(image.size) > MAX_SIZE:
        raise GessoError(Code.INPUT, f'The image "{image.name}" is over the limit of {MAX_SIZE} pixels.')
    if options.normal_map and "normal" in maps:
        wanted.append("normal")
    found = {COLOUR: image} | {name: maps[name] for name in wanted}
    places = {name: pictures.of(each, whole=True) for name, each in found.items()}
    return InPlace(places, Encoding.of(image), {name: each.session_uid for name, each in found.items()})
