"""The meshes that splats are fitted to. They are joined into one near the origin."""

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from gesso.scene import targets
from gesso.scene.geometry import evaluation, meshes
from gesso.scene.shading import attributes, see_through
from gesso.scene.splats import data, objects
from gesso_backend.core.data import Mesh
from gesso_backend.core.errors import Code, GessoError, listing
from gesso_backend.features.splats.spec import TexturedMesh


def meshes_among(given: targets.Objects) -> objects.Placed:
    found = [(obj, place) for obj, place in targets.occurrences(given) if obj.type == "MESH" and not data.holds(obj)]
    if not found:
        raise GessoError(Code.INPUT, "None of the objects is a mesh to turn into splats.", "Select some that are.")
    return found


def textured_mesh(given: list[Object]) -> tuple[TexturedMesh, Matrix, list[str]]:
    """Also returns the matrix that puts it back, and notes."""
    placed = meshes_among(given)
    read = zip(placed, evaluation.read_all(placed), strict=True)
    if not (whole := [(obj, surface) for (obj, _), surface in read if len(surface.slots)]):
        raise GessoError(Code.INPUT, f"There are no faces in {listing([obj.name for obj, _ in placed])}.")
    solids, notes = see_through.solid_parts(whole)
    pictures, surfaces, colours, alphas, simplified = attributes.Pictures(), [], [], [], []
    for obj, surface in solids:
        colour, names = attributes.present_colours(obj, surface, pictures, range(len(obj.material_slots) + 1))
        surfaces.append(surface)
        colours.append(colour)
        alphas.append(attributes.cut_outs(obj, surface, pictures))
        simplified += names

    positions = np.concatenate([surface.positions for surface in surfaces])
    vertices = evaluation.joined_vertices(surfaces)
    normals = np.concatenate([surface.normals[surface.corners] for surface in surfaces])
    base = meshes.base_of(positions[np.unique(vertices)])
    colour, alpha = attributes.joined(colours), attributes.joined(alphas)
    mesh = Mesh((positions - base).astype(np.float32), vertices, normals, colour.uvs, np.zeros_like(colour.pictures))
    notes += targets.on_non_meshes(given) + _on_instances({obj for obj, _ in placed})
    if simplified:
        notes.append(f"The splats show the main picture of {listing(simplified)}, without the nodes after it.")
    subject = TexturedMesh(mesh, [*pictures.listed], colour, alpha if attributes.cuts(alpha) else None)
    return subject, Matrix.Translation(base), notes


def _on_instances(sources: set[Object]) -> list[str]:
    instances = bpy.context.evaluated_depsgraph_get().object_instances
    owners = sources.intersection(each.parent.original for each in instances if each.is_instance)
    names = sorted(obj.name for obj in owners)
    return [f"The instances on {listing(names)} were left out. Realize them first."] if names else []
