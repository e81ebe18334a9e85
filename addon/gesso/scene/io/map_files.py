"""Writing the textures that materials show as the files that an engine wants."""

import os
import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import bpy
from bpy.types import Material, Object
from mathutils import Matrix

from gesso.scene import images
from gesso.scene.geometry import meshes
from gesso.scene.history import material_takes
from gesso.scene.images import PLAIN, packing, pixels
from gesso.scene.io.outputs import Asset, Outputs
from gesso.scene.shading import materials, node_search, opacity, surface_shaders
from gesso.scene.shading.sockets import Socket
from gesso_backend.core.data import COLOUR, HEIGHT
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.presets import presets

_PROCESS = secrets.token_hex(8)  # within which a session_uid means something


@dataclass(frozen=True)
class Exported:
    files: list[Path]
    notes: list[str]


@dataclass(frozen=True)
class _File:
    path: Path
    channels: tuple[packing.Channel, ...]
    tile: int
    asset: Asset


def check(preset: str, template: str | None) -> None:
    if preset not in presets().engines:
        raise GessoError(Code.OPTION, f"The preset must be one of {', '.join(presets().engines)}, not {preset!r}.")
    _file_name(template or "", name="", object="", map="")


def colour_files(objects: Iterable[Object], folder: Path, preset: str, template: str | None) -> list[Path]:
    """Those that painting the objects would call for, as far as can be told beforehand."""
    engine = presets().engines[preset]
    names = [((material or obj).name, obj.name) for obj in objects for material in materials.in_slots(obj)]
    fields = [{"name": name, "object": obj, "map": next(iter(engine.files))} for name, obj in dict(names).items()]
    return [folder / f"{_file_name(template or engine.template, **each)}.png" for each in fields]


def export(
    objects: Iterable[Object],
    folder: Path,
    preset: str,
    template: str | None,
    outputs: Outputs,
    asset: Asset | None = None,
) -> Exported:
    """Adds the files to `outputs`. Without an `asset`, each material is one."""
    check(preset, template)
    engine, notes = presets().engines[preset], list[str]()
    planned: dict[str, _File] = {}  # by their names, in lower case
    contents = set()
    users = {material: obj for obj in objects for material in materials.in_slots(obj) if material}
    for material, obj in users.items():
        for kind, names in engine.files.items():
            channels = tuple(_channel(material, obj, name, notes) for name in names)
            stem = _file_name(template or engine.template, name=material.name, object=obj.name, map=kind)
            for tile in _tiles(channels):
                if (channels, tile) in contents:  # materials that share an atlas share its files
                    continue
                contents.add((channels, tile))
                if (name := f"{stem}{f'.{tile}' if tile else ''}.png").lower() in planned:
                    remedy = "Put {name} and {map} in the template."
                    raise GessoError(Code.OPTION, f"Two textures would be named {name}.", remedy)
                own = _identities(material, obj) if asset is None else asset
                planned[name.lower()] = _File(folder / name, channels, tile, own)
    if not planned:
        raise GessoError(Code.INPUT, "The materials show no texture to export.", "Paint them first.")

    paths, read = [file.path for file in planned.values()], cache(pixels.read_tiles)
    scratch = outputs.scratch(paths[0])
    for file in planned.values():
        tiles = [read(channel.image) if channel.image else {} for channel in file.channels]
        texels = packing.packed(file.channels, [each.get(file.tile, each.get(PLAIN)) for each in tiles])
        (scratch / file.path.name).write_bytes(images.as_png(texels))
        outputs.add_for(file.asset, scratch / file.path.name, file.path)
    return Exported(paths, list(dict.fromkeys(notes)))


def _identities(material: Material, obj: Object) -> Asset:
    """What it is known by again: while Blender runs, in its .blend, or in a scene that a script builds anew."""
    shape = meshes.fingerprint(obj)["shape"]
    place = os.path.realpath(bpy.data.filepath) if bpy.data.filepath else f"{obj.name} {shape}"
    return f"{_PROCESS} {material.session_uid}", f"{place} {material.name}"


def _tiles(channels: Sequence[packing.Channel]) -> list[int]:
    """None for a file that would hold no image."""
    if not (found := [channel.image for channel in channels if channel.image]):
        return []
    return sorted({tile for image in found for tile in pixels.tiles_of(image)} - {PLAIN}) or [PLAIN]


def _file_name(template: str, **fields: str) -> str:
    def field(match: re.Match[str]) -> str:
        if match[1] not in fields:
            raise GessoError(Code.OPTION, f"The template has {match[0]}.", "It may have {name}, {object} and {map}.")
        return fields[match[1]]

    return re.sub(r"[^\w.-]+", "_", re.sub(r"\{([^}]*)\}", field, template.removesuffix(".png"))).lstrip(".")


def _channel(material: Material, obj: Object, name: str, notes: list[str]) -> packing.Channel:
    """For a name such as "1-normal.g"."""
    kind, _, letter = name.removeprefix("1-").partition(".")
    index = "rgb".index(letter or "r")
    neutral = {"normal": (0.5, 0.5, 1.0)[index], "roughness": 0.5, "metallic": 0.0}.get(kind, 1.0)
    plain = packing.Channel(None, index, neutral, name.startswith("1-"), kind == COLOUR)
    if kind == HEIGHT:  # which is connected to nothing
        return replace(plain, image=material_takes.maps_of(material, material_takes.shown_key(material)).maps.get(kind))
    if kind == "alpha":
        alpha = opacity.of(material)
        if not alpha.mask:
            return replace(plain, value=float(alpha.curve.max()))
        source, what = replace(alpha.mask, scale=(1, 1, 1)), f'The Alpha of "{material.name}"'
        curve = tuple(alpha.curve.tolist())
    else:
        sockets = surface_shaders.colours(material) if kind == COLOUR else _inputs(material, kind)
        if not sockets or (kind in ("normal", "occlusion") and not sockets[0].upstream()):
            return plain
        source, what = node_search.trace(sockets[0]), f'The {sockets[0].socket.name} of "{material.name}"'
        curve = ()
    if source.constant:
        return replace(plain, value=source.scale[index])
    colour = materials.colour_picture(material)
    if not source.image or _layout(source, obj) != _layout(colour if colour.texture else source, obj):
        notes.append(f"{what} is no image that lies as the colour does, so it was left out.")
        return plain
    if not source.exact:
        notes.append(f"{what} was written without the nodes that follow its image.")
    component = index if source.component is None else source.component
    return replace(plain, image=source.image, component=component, value=source.scale[index], curve=curve)


def _inputs(material: Material, kind: str) -> list[Socket]:
    own = materials.map_inputs(material, kind) if material.node_tree else []
    return [*map(Socket, own), *surface_shaders.inside_groups(material, kind)]


def _layout(source: node_search.SocketSource, obj: Object) -> tuple[str | None, Matrix | None]:
    return source.uv_map or meshes.render_uv_map(obj.data), source.mapping
