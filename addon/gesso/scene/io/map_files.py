"""Writing the textures that materials show as the files that an engine wants."""

import os
import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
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
from gesso_backend.core.data import COLOUR, EMISSION, HEIGHT
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.presets import engine_named, presets

_PROCESS = secrets.token_hex(8)  # within which a session_uid means something


@dataclass(frozen=True)
class Exported:
    files: list[Path]
    notes: list[str]

    @property
    def text(self) -> str:
        """As a `Summary` has it."""
        others = len(self.files) - 1
        return f"Wrote {self.files[0].name}{f' and {others} more file' * bool(others)}{'s' * (others > 1)}."


@dataclass(frozen=True, eq=False)
class MapFile:
    path: Path
    channels: tuple[packing.Channel, ...]
    tile: int
    asset: Asset


def check(preset: str, template: str | None) -> None:
    engine_named(preset)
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
    by_use, notes = planned(objects, folder, preset, template, asset)
    if not (files := list(dict.fromkeys(by_use.values()))):
        raise GessoError(Code.INPUT, "The materials show no texture to export.", "Paint them first.")
    scratch = outputs.scratch(files[0].path)
    for file, content in encoded(files):
        (scratch / file.path.name).write_bytes(content)
        outputs.add_for(file.asset, scratch / file.path.name, file.path)
    return Exported([file.path for file in files], notes)


def planned(
    objects: Iterable[Object], folder: Path, preset: str, template: str | None, asset: Asset | None
) -> tuple[dict[tuple[Material, str, int], MapFile], list[str]]:
    """The file for each material, first map in it and tile, and notes. Materials that share an atlas share files."""
    check(preset, template)
    engine, notes = presets().engines[preset], list[str]()
    by_use, by_content, taken = {}, dict[object, MapFile](), set[str]()
    users = {material: obj for obj in objects for material in materials.in_slots(obj) if material}
    for material, obj in users.items():
        for kind, names in engine.files.items():
            channels = tuple(_channel(material, obj, name, notes) for name in names)
            stem = _file_name(template or engine.template, name=material.name, object=obj.name, map=kind)
            for tile in _tiles(channels):
                if (channels, tile) not in by_content:
                    if (name := f"{stem}{f'.{tile}' if tile else ''}.png").lower() in taken:
                        remedy = "Put {name} and {map} in the template."
                        raise GessoError(Code.OPTION, f"Two textures would be named {name}.", remedy)
                    taken.add(name.lower())
                    own = _identities(material, obj) if asset is None else asset
                    by_content[channels, tile] = MapFile(folder / name, channels, tile, own)
                by_use[material, names[0].partition(".")[0], tile] = by_content[channels, tile]
    return by_use, list(dict.fromkeys(notes))


def encoded(files: Iterable[MapFile]) -> Iterator[tuple[MapFile, bytes]]:
    """Each with its PNG."""
    read = cache(pixels.read_tiles)
    for file in files:
        tiles = [read(channel.image) if channel.image else {} for channel in file.channels]
        texels = packing.packed(file.channels, [each.get(file.tile, each.get(PLAIN)) for each in tiles])
        yield file, images.as_png(texels)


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
    plain = packing.Channel(None, index, neutral, name.startswith("1-"), kind in (COLOUR, EMISSION))
    if kind == EMISSION and all(node_search.trace(each).black for each in _inputs(material, "emission strength")):
        return plain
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
