"""A town's materials: plain colours, and for facades a small picture of one window, which every format can hold."""

from dataclasses import dataclass

import numpy as np
from bpy.types import Image, Material, Object
from mathutils import Color

from gesso.features.town import record
from gesso.scene import images
from gesso.scene.history import material_takes
from gesso.scene.shading import materials
from gesso_backend.features.town.spec import BAY, STOREY, TownOptions

_COLOURS = {  # linear
    "ground": (0.3, 0.29, 0.19),
    "grass": (0.14, 0.27, 0.06),
    "wood": (0.06, 0.13, 0.04),
    "field": (0.36, 0.33, 0.1),
    "water": (0.03, 0.12, 0.2),
    "road": (0.055, 0.055, 0.06),
    "pavement": (0.36, 0.35, 0.34),
    "rail": (0.12, 0.08, 0.06),
    "bridge": (0.11, 0.11, 0.115),
    "building": (0.62, 0.55, 0.46),
    "roof": (0.3, 0.12, 0.08),
    "flat_roof": (0.25, 0.25, 0.26),
    "tree": (0.05, 0.16, 0.04),
    "trunk": (0.1, 0.06, 0.03),
    # The colours of walls and roofs. A material that has one is named such as "roof_slate".
    "white": (0.74, 0.72, 0.67),
    "sand": (0.62, 0.5, 0.33),
    "brick": (0.33, 0.13, 0.08),
    "brown": (0.22, 0.14, 0.09),
    "blue": (0.3, 0.39, 0.46),
    "concrete": (0.4, 0.4, 0.39),
    "tile": (0.3, 0.11, 0.06),
    "slate": (0.09, 0.1, 0.125),
    "shingle": (0.17, 0.13, 0.1),
}
_GLASS, _FRAME = (0.03, 0.05, 0.075), (0.7, 0.7, 0.67)
# In metres: each kind's width, its sill and its head. The backend's UVs keep a wall's ends off one under half a bay.
_OPENINGS = {"windows": (1.2, 1.0, 2.5), "ribbons": (BAY, 1.0, 2.6), "vents": (1.2, 2.1, 2.7)}
_FRAME_WIDTH, _BAND = 0.06, 0.15  # metres. The band marks each floor
_TEXELS = 128


@dataclass(frozen=True)
class _StylePalette:
    openings: str
    walls: tuple[str, ...]
    roofs: tuple[str, ...] = ("slate",)


_PALETTES = {
    "downtown": _StylePalette("ribbons", ("concrete", "sand", "white", "brick", "blue")),
    "terraces": _StylePalette("windows", ("white", "sand", "blue", "brick"), ("slate", "shingle")),
    "suburb": _StylePalette("windows", ("white", "sand", "blue"), ("shingle", "slate", "tile")),
    "old town": _StylePalette("windows", ("brick", "brown", "white", "sand"), ("tile", "tile", "slate")),
    "village": _StylePalette("windows", ("brick", "white", "brown"), ("tile", "slate", "shingle")),
    "industrial": _StylePalette("vents", ("concrete", "blue", "white")),
    "dense high": _StylePalette("ribbons", ("white", "concrete", "sand", "brown")),
    "dense low": _StylePalette("windows", ("white", "sand", "concrete", "brown"), ("slate", "shingle", "tile")),
}


def building_slots(count: int, options: TownOptions, seed: int) -> list[tuple[str, ...]]:
    """For each building, the names of its materials, in the order of `spec.WALL` and the rest."""
    if not options.details:
        return [("building", "roof", "flat_roof")] * count
    palette, rng = _PALETTES[options.style], np.random.default_rng(seed)
    colours = zip(rng.choice(palette.walls, count), rng.choice(palette.roofs, count), strict=True)
    return [(f"wall_{wall}", f"roof_{roof}", "flat_roof", f"{palette.openings}_{wall}") for wall, roof in colours]


class TownMaterials(dict[str, Material]):
    """By name. Each is made when it is first wanted, unless the town has it."""

    def __init__(self, root: Object) -> None:
        # A material that has been replaced reads a UV map that new pieces lack, so only the others are shared.
        earlier = {slot.material for obj in record.pieces(root) for slot in obj.material_slots}
        plain = (each for each in earlier if each and record.CLASS in each and not material_takes.has_any(each))
        super().__init__((each[record.CLASS], each) for each in sorted(plain, key=lambda each: each.name))
        self._prefix = root.name

    def __missing__(self, name: str) -> Material:
        kind, _, variant = name.partition("_")
        material = self[name] = materials.new_material(f"{self._prefix}_{name}")
        material[record.CLASS] = name
        (socket,), colour = materials.colour_inputs(material), _COLOURS.get(name) or _COLOURS[variant]
        material.diffuse_color = socket.default_value = (*colour, 1)
        material.roughness = socket.node.inputs["Roughness"].default_value = 0.15 if name == "water" else 0.85
        if kind in _OPENINGS:
            _show_in_each_bay(_bay_picture(material.name, Color(colour), *_OPENINGS[kind]), material)
        return material


def _bay_picture(name: str, wall: Color, width: float, sill: float, head: float) -> Image:
    places = (np.arange(_TEXELS) + 0.5) / _TEXELS
    across, up = np.meshgrid(np.abs(places - 0.5) * BAY, places * STOREY)  # metres from its middle and its floor
    depth = np.minimum.reduce([width / 2 - across, up - sill, head - up])  # inside the opening
    is_glass = (depth > _FRAME_WIDTH) & (across > _FRAME_WIDTH / 2)
    texels = np.ones((_TEXELS, _TEXELS, 4), np.float32)
    for where, colour in ((up > 0, wall), (up < _BAND, wall * 0.7), (depth > 0, _FRAME), (is_glass, _GLASS)):
        texels[where, :3] = Color(colour).from_scene_linear_to_srgb()
    image = images.from_file(images.as_png(texels))
    images.rename(image, name, ".png")
    return image


def _show_in_each_bay(image: Image, material: Material) -> None:
    tree, (socket,) = material.node_tree, materials.colour_inputs(material)
    uvs, mapping, texture = (tree.nodes.new(f"ShaderNode{kind}") for kind in ("TexCoord", "Mapping", "TexImage"))
    mapping.inputs["Scale"].default_value, texture.image = (1 / BAY, 1 / STOREY, 1), image
    for place, node in enumerate((texture, mapping, uvs), 1):
        node.location = socket.node.location.x - 300 * place, socket.node.location.y
    tree.links.new(uvs.outputs["UV"], mapping.inputs["Vector"])
    tree.links.new(mapping.outputs["Vector"], texture.inputs["Vector"])
    tree.links.new(texture.outputs["Color"], socket)
