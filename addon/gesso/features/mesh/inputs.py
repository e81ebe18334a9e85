"""What a mesh job takes from Blender: pictures, a blockout, and the place for its result."""

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from gesso.scene.geometry import evaluation, meshes
from gesso.scene.images import input_images
from gesso.scene.splats import objects as splat_objects
from gesso_backend.core.data import TriMesh
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.splats.cloud import Splats
from gesso_backend.features.mesh.spec import GenerationOptions, MeshOptions, ShapeRequest


def require_pictures(options: GenerationOptions) -> None:
    for name in filter(None, (*options.image, options.blend_image)):
        input_images.require(name)


def request(options: MeshOptions) -> tuple[ShapeRequest, Matrix]:
    """With where the result is to stand: in the blockout's place, or else at the 3D cursor."""
    blockout, place = None, Matrix.Translation(bpy.context.scene.cursor.location)
    if options.like:
        blockout, place = _read_blockout(find_blockout(options.like))
    blend = input_images.read(options.blend_image) if options.blend_image else None
    return ShapeRequest(options, [*map(input_images.read, options.image)], blend, blockout), place


def find_blockout(name: str) -> Object:
    if not (obj := bpy.data.objects.get(name)) or obj.type != "MESH":
        raise GessoError(Code.INPUT, f'There is no mesh object named "{name}" to use as a blockout.')
    return obj


def _read_blockout(obj: Object) -> tuple[TriMesh, Matrix]:
    """It keeps its turn about Z, so that its front is the result's, and its box is tight."""
    surface, turn = evaluation.read_evaluated(obj), Matrix.Rotation(obj.matrix_world.to_euler().z, 4, "Z")
    if not surface.areas.any():
        raise GessoError(Code.INPUT, f'The blockout "{obj.name}" has no faces with any area.')
    used, triangles = np.unique(surface.vertices, return_inverse=True)
    positions = surface.positions[used] @ np.array(turn)[:3, :3]
    base = meshes.base_of(positions)
    mesh = TriMesh((positions - base).astype(np.float32), triangles.reshape(-1, 3).astype(np.int32))
    return mesh, turn @ Matrix.Translation(base)


def source_splats(given: list[Object]) -> tuple[Splats, Matrix]:
    """Without view-dependent colour, which a texture cannot hold."""
    placed = splat_objects.among(given)
    place = Matrix.Translation(placed[0][1].translation)
    return splat_objects.gathered(placed, np.array(place.inverted(), np.float64)).of_degree(0), place
