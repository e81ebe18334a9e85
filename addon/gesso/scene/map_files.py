"""Writing the textures that materials show as the files that an engine wants."""

import re
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Image, Material, Node, Object
from numpy.typing import NDArray

from gesso.scene import materials, pixels, tracing
from gesso.scene.images import PLAIN
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.presets import presets
from gesso_backend.core.requests import COLOUR, Picture


@dataclass(frozen=True)
class Exported:
    files: list[Path]
    notes: list[str]


@dataclass(frozen=True)
class _Channel:
    image: Image | None
    component: int
    value: float  # linear; it multiplies the image, if there is one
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
            channels = tuple(_channel(material, obj, name, notes) for name in names)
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


def _channel(material: Material, obj: Object, name: str, notes: list[str]) -> _Channel:
    """For a name such as "1-normal.g"."""
    kind, _, letter = name.removeprefix("1-").partition(".")
    index = "rgb".index(letter or "r")
    neutral = {"normal": (0.5, 0.5, 1.0)[index], "roughness": 0.5, "metallic": 0.0}.get(kind, 1.0)
    plain = _Channel(None, index, neutral, name.startswith("1-"), kind == COLOUR)
    socket = next(iter(materials.map_inputs(material, kind)), None) if material.node_tree else None
    if not socket or (not socket.links and kind in ("normal", "occlusion")):
        return plain
    source, what = tracing.trace(socket), f'The {socket.name} of "{material.name}"'
    if source.constant:
        return replace(plain, value=source.scale[index])
    texture, colour = source.texture, materials.colour_node(material)
    if not (texture and texture.image) or _layout(texture, obj) != _layout(colour or texture, obj):
        notes.append(f"{what} is no image that lies as the colour does, so it was left out.")
        return plain
    if not source.exact:
        notes.append(f"{what} was written without the nodes that follow its image.")
    component = index if source.component is None else source.component
    return replace(plain, image=texture.image, component=component, value=source.scale[index])


def _layout(texture: Node, obj: Object) -> tuple[str | None, object]:
    default = next((layer.name for layer in obj.data.uv_layers if layer.active_render), None)
    return materials.named_uv_map(texture) or default, tracing.mapping(texture)


def _packed(channels: tuple[_Channel, ...], pictures: list[Picture | None]) -> NDArray[np.float32]:
    """(height, width, 4) as the file will store it, at the size of the largest."""
    height, width = max(picture.pixels.shape[:2] for picture in pictures if picture)
    packed = np.ones((height, width, 4), np.float32)
    for index, (channel, picture) in enumerate(zip(channels, pictures, strict=True)):
        values = np.ones((1, 1), np.float32)
        if picture:
            rows, columns = (
                np.arange(new) * old // new for new, old in zip((height, width), picture.pixels.shape, strict=False)
            )
            values = picture.pixels[..., channel.component][rows][:, columns].astype(np.float32)
            values /= 255 if picture.pixels.dtype == np.uint8 else 1
        if channel.is_colour and picture and picture.srgb:
            values = np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
        values = values * channel.value
        if channel.is_colour:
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
