"""Writing the textures that materials show as the files that an engine wants."""

import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Image, Material, NodeSocket, Object
from numpy.typing import NDArray

from gesso.scene import materials, pixels
from gesso.scene.images import PLAIN
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.presets import presets
from gesso_backend.core.requests import COLOUR, Picture

_SEPARATORS = ("SEPARATE_COLOR", "SEPRGB")


@dataclass(frozen=True)
class Exported:
    files: list[Path]
    notes: list[str]


@dataclass(frozen=True)
class _Channel:
    image: Image | None
    component: int
    value: float  # where there is no image
    inverted: bool
    is_colour: bool


def check(preset: str, template: str | None) -> None:
    if preset not in presets().engines:
        raise GessoError(Code.OPTION, f"The preset must be one of {', '.join(presets().engines)}, not {preset!r}.")
    _file_name(template or "", name="", object="", map="")


def export(objects: Iterable[Object], folder: Path, preset: str, template: str | None) -> Exported:
    check(preset, template)
    engine, notes = presets().engines[preset], list[str]()
    planned: dict[Path, tuple[tuple[_Channel, ...], int]] = {}
    users = {material: obj for obj in objects for material in materials.in_slots(obj) if material}
    for material, obj in users.items():
        for kind, names in engine.files.items():
            channels = tuple(_channel(material, name, notes) for name in names)
            stem = _file_name(template or engine.template, name=material.name, object=obj.name, map=kind)
            sources = [channel.image for channel in channels if channel.image]
            tiles = {tile.number for image in sources if image.source == "TILED" for tile in image.tiles}
            for tile in sorted(tiles) or [PLAIN] * bool(sources):
                path = folder / f"{stem}{f'.{tile}' if tile else ''}.png"
                if (channels, tile) not in planned.values():  # materials that share an atlas share its files
                    _require_free(path, planned)
                    planned[path] = channels, tile
    if not planned:
        raise GessoError(Code.INPUT, "The materials show no texture to export.", "Paint them first.")

    read = cache(pixels.read_tiles)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".gesso-", dir=folder) as scratch:
            for path, (channels, tile) in planned.items():
                tiles_of = [read(channel.image) if channel.image else {} for channel in channels]
                _save(
                    _packed(channels, [each.get(tile, each.get(PLAIN)) for each in tiles_of]), Path(scratch, path.name)
                )
            for path in planned:
                Path(scratch, path.name).replace(path)
    except (OSError, RuntimeError) as error:
        raise GessoError(Code.FILE, f"The textures could not be written to {folder} ({error}).") from error
    return Exported(list(planned), list(dict.fromkeys(notes)))


def _file_name(template: str, **fields: str) -> str:
    def field(match: re.Match[str]) -> str:
        if match[1] not in fields:
            raise GessoError(Code.OPTION, f"The template has {match[0]}.", "It may have {name}, {object} and {map}.")
        return fields[match[1]]

    return re.sub(r"[^\w.-]+", "_", re.sub(r"\{([^}]*)\}", field, template.removesuffix(".png"))).lstrip(".")


def _require_free(path: Path, planned: Iterable[Path]) -> None:
    if path.name.lower() in (other.name.lower() for other in planned):
        raise GessoError(
            Code.OPTION, f"Two textures would be named {path.name}.", "Put {name} and {map} in the template."
        )
    for image in bpy.data.images if path.exists() else ():
        named = Path(bpy.path.abspath(image.filepath_raw, library=image.library))
        if any(
            Path(str(named).replace("<UDIM>", str(tile.number))).resolve() == path.resolve() for tile in image.tiles
        ):
            cause = f'{path} is the file of your image "{image.name}", which Gesso will not overwrite.'
            raise GessoError(Code.FILE, cause, "Choose another folder or template.")


def _channel(material: Material, name: str, notes: list[str]) -> _Channel:
    """For a name such as "1-normal.g"."""
    kind, _, letter = name.removeprefix("1-").partition(".")
    component = "rgb".index(letter or "r")
    socket = next(iter(materials.map_inputs(material, kind)), None) if material.node_tree else None
    image, component = _source(material, socket, component, notes) if socket else (None, component)
    if kind == "normal":
        value = (0.5, 0.5, 1.0)[component]
    elif socket and kind != "occlusion":
        value = socket.default_value[component] if kind == COLOUR else socket.default_value
    else:
        value = {"roughness": 0.5, "metallic": 0.0}.get(kind, 1.0)
    return _Channel(image, component, 0 if image else value, name.startswith("1-"), kind == COLOUR)


def _source(material: Material, socket: NodeSocket, component: int, notes: list[str]) -> tuple[Image | None, int]:
    """The image behind an input, and which of its channels that takes."""
    feeders, what = list(materials.upstream(socket)), f'The {socket.name} of "{material.name}"'
    texture = next((node for node in feeders if node.type == "TEX_IMAGE" and node.image), None)
    if not texture or (
        materials.named_uv_map(texture) != materials.colour_source(material)[1] and materials.colour_node(material)
    ):
        if feeders:
            notes.append(f"{what} is no image on the colour's UV map, so it was left out.")
        return None, component
    between = feeders[: feeders.index(texture)]
    if any(node.type not in (*_SEPARATORS, "NORMAL_MAP", "REROUTE") for node in between):
        notes.append(f"{what} was written without the nodes that follow its image.")
    links = [link for each in (socket, *(s for node in between for s in node.inputs)) for link in each.links]
    for link in links:
        if link.from_node.type in _SEPARATORS:
            return texture.image, list(link.from_node.outputs).index(link.from_socket)
        if link.from_socket == texture.outputs["Alpha"]:
            return texture.image, 3
    return texture.image, component


def _packed(channels: tuple[_Channel, ...], pictures: list[Picture | None]) -> NDArray[np.float32]:
    """(height, width, 4) as the file will store it, at the size of the largest."""
    height, width = max(picture.pixels.shape[:2] for picture in pictures if picture)
    packed = np.ones((height, width, 4), np.float32)
    for index, (channel, picture) in enumerate(zip(channels, pictures, strict=True)):
        values = np.full((1, 1), channel.value, np.float32)
        if picture:
            rows, columns = (
                np.arange(new) * old // new for new, old in zip((height, width), picture.pixels.shape, strict=False)
            )
            values = picture.pixels[..., channel.component][rows][:, columns].astype(np.float32)
            values /= 255 if picture.pixels.dtype == np.uint8 else 1
        if channel.is_colour and not (picture and picture.srgb):
            values = np.where(values <= 0.0031308, 12.92 * values, 1.055 * values.clip(0) ** (1 / 2.4) - 0.055)
        packed[..., index] = 1 - values if channel.inverted else values
    return packed


def _save(packed: NDArray[np.float32], path: Path) -> None:
    image = bpy.data.images.new("Gesso", *packed.shape[1::-1], alpha=bool(packed[..., 3].min() < 1), is_data=True)
    try:
        image.pixels.foreach_set(packed.ravel())
        image.save(filepath=str(path.absolute()))
    finally:
        bpy.data.images.remove(image)
