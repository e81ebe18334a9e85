"""The objects of a program's parts, with Gesso's own meshes and a material for each role."""

from collections.abc import Iterable, Mapping, Sequence

import bpy
import numpy as np
from bpy.types import Material, Mesh, Object

from gesso.features.assemble import record, stretching
from gesso.features.assemble.record import ShapeRecord
from gesso.scene.geometry import meshes
from gesso.scene.history import child_takes, material_takes
from gesso.scene.shading import materials
from gesso_backend.core.assemblies.finishes import Finish, finishes
from gesso_backend.core.assemblies.form_meshes import form_mesh
from gesso_backend.core.assemblies.forms import PartForm, Reals
from gesso_backend.core.assemblies.programs import PartLine, ShapeProgram

CENTRE = "gesso_centre"  # on a part: where the program last put it, so that the artist's own move is kept
_SHARP = np.radians(38)
_UV_MARGIN = 0.015


def unit() -> float:
    """Metres."""
    return bpy.context.scene.unit_settings.scale_length


def add_parts(root: Object, program: ShapeProgram, seed: int) -> list[Object]:
    """Gives an empty those parts, in its own collections, and sliders. Returns the parts."""
    parts = generated_parts(root.name, program, program.lines, seed)
    root[child_takes.STATE] = ShapeRecord.at_rest(program, seed).as_json()
    for part in parts:
        child_takes.adopt(root, part)
    return parts


def generated_parts(
    name: str,
    program: ShapeProgram,
    lines: Sequence[PartLine],
    seed: int,
    beside: Iterable[Object] = (),
    earlier: Iterable[Object] = (),
) -> list[Object]:
    """Of those lines, in no scene yet.

    A role keeps the material that it had among the `earlier` parts, unless that is painted. The parts `beside` the new
    ones make room for them in its UV map.
    """
    palette, made = finishes(program, seed), {line: _line_mesh(line) for line in lines}
    plain = {mesh: mesh.materials[0] for mesh in (obj.data for obj in beside) if _has_plain_material(mesh)}
    by_role = {
        obj.data.materials[0][record.ROLE]: obj.data.materials[0] for obj in earlier if _has_plain_material(obj.data)
    }
    for role in dict.fromkeys(line.role for line in lines):
        material = by_role.get(role) or _material(f"{name}_{role}", role, palette[role])
        own = [mesh for line, mesh in made.items() if line.role == role]
        for mesh in own:
            mesh.materials.append(material)
        _pack(own + [mesh for mesh, its in plain.items() if its == material])
    return [
        new_part(line, index, mesh, np.where([*map((line.form or PartForm()).is_symmetric, range(3))], 1, signs))
        for line, mesh in made.items()
        for index, signs in enumerate(line.signs)
    ]


def new_part(line: PartLine, index: int, mesh: Mesh, signs: Reals) -> Object:
    obj = bpy.data.objects.new(f".{line.name}", mesh)
    obj.scale, obj[record.LINE] = signs, line.name
    obj[child_takes.MEMBER], obj[record.PLACE] = line.part_names()[index], line.places[index]
    obj.location = obj[CENTRE] = (line.centres[index] / unit()).tolist()
    return obj


def copied(parts: Iterable[Object]) -> list[Object]:
    """In no scene, and with meshes of their own."""
    data: dict[Mesh, Mesh] = {}
    copies = []
    for obj in parts:
        copies.append(copy := obj.copy())
        copy.data = data[obj.data] = data.get(obj.data) or obj.data.copy()
        copy[child_takes.MEMBER], copy.name, copy.parent = obj.name, f".{obj.name}", None
    return copies


def _line_mesh(line: PartLine) -> Mesh:
    form, size = line.form or PartForm(), np.array(line.size)
    made = form_mesh(form, size, hollow=line.role == "shade")
    mesh = meshes.new_mesh(line.name, made.positions / unit(), made.quads.ravel(), np.full(len(made.quads), 4))
    meshes.add_uv_map(mesh, "UVMap", made.uvs.astype(np.float32))
    mesh.shade_smooth()
    mesh.set_sharp_from_angle(angle=_SHARP)
    ends = np.full(3, made.edge)
    ends[form.across] *= form.round < 1 and not any((*form.lean, *form.bend, *form.taper))
    stretching.mark(mesh, size / unit(), ends / unit())
    return mesh


def _has_plain_material(mesh: Mesh) -> bool:
    material = mesh.materials[0] if len(mesh.materials) == 1 == len(mesh.uv_layers) else None
    return bool(
        material
        and record.ROLE in material
        and not material_takes.has_any(material)
        and not materials.images_in(material)
    )


def _material(name: str, role: str, finish: Finish) -> Material:
    material = materials.flat_material(name, *finish)
    material[record.ROLE] = role
    return material


def _pack(sharing: Sequence[Mesh]) -> None:
    """Lays the UVs of meshes that share a material side by side in the unit square, at one density."""
    layouts: dict[Mesh, Reals] = {}
    for mesh in sharing:
        uvs = meshes.uv_maps(mesh)[None].astype(float)
        (u, v), (s, t) = np.diff(uvs[meshes.triangle_corners(mesh)], axis=1).transpose(1, 2, 0)
        density = np.sqrt(np.abs(u * t - v * s).sum() / 2 / meshes.values(mesh.polygons, "area", np.float32).sum())
        layouts[mesh] = (uvs - uvs.min(0)) / max(density, 1e-9)
    sizes = {mesh: uvs.max(0) for mesh, uvs in layouts.items()}
    side = max(np.max(list(sizes.values())), np.sqrt(sum(size.prod() for size in sizes.values())))
    while not (corners := _shelved(sizes, side)):
        side *= 1.04
    for mesh, uvs in layouts.items():
        mesh.uv_layers[0].uv.foreach_set("vector", ((uvs + corners[mesh]) / side).astype(np.float32).ravel())


def _shelved(sizes: Mapping[Mesh, Reals], side: float) -> dict[Mesh, tuple[float, float]]:
    """Each rectangle's corner, in rows from the tallest down. It is empty if they do not fit in the square."""
    corners, margin = {}, side * _UV_MARGIN / max(len(sizes) / 16, 1)
    left, bottom, top = margin, margin, margin
    for mesh, (width, height) in sorted(sizes.items(), key=lambda item: -item[1][1]):
        if left + width + margin > side:
            left, bottom = margin, top
        corners[mesh], left, top = (left, bottom), left + width + margin, max(top, bottom + height + margin)
        if max(left, top) > side:
            return {}
    return corners
