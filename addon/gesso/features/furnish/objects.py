"""Adding pieces of furniture to the scene: copies of the artist's own, or else boxes."""

from collections.abc import Sequence

import bpy
import numpy as np
from bpy.types import Collection, Material, Mesh, Object
from mathutils import Euler, Matrix

from gesso.features.furnish.floors import metres_a_unit
from gesso.features.furnish.names import CLASS
from gesso.features.furnish.sources import OwnAsset, family_of
from gesso.scene.geometry import meshes
from gesso.scene.shading import materials
from gesso_backend.core.rooms.boxes import SIZE, TURN, WIDTH, Boxes


class PieceBuilder:
    def __init__(self, root: Object, place: Matrix, assets: Sequence[OwnAsset]) -> None:
        """`place` is the floor's, in the world."""
        self._root, self._assets = root, assets
        self._to_root = root.matrix_world.inverted_safe() @ place
        self._materials: dict[str, Material] = {}

    def add(self, name: str, box: Boxes, collection: Collection) -> None:
        """An empty in the middle of the box's underside, whose children fill the box."""
        piece = bpy.data.objects.new(name, None)
        piece[CLASS], piece.parent, piece.empty_display_size = name, self._root, 0.15 / metres_a_unit()
        piece.matrix_basis = self._to_root @ Matrix.LocRotScale(
            box[:WIDTH] / metres_a_unit(), Euler((0, 0, box[TURN])), None
        )
        if own := [asset for asset in self._assets if asset.name == name]:
            parts = _copy(min(own, key=lambda asset: np.abs(asset.box[SIZE] - box[SIZE]).sum()), piece)
        else:
            parts = [bpy.data.objects.new(f"{piece.name} box", self._box(name, box))]
            parts[0].parent = piece
        for obj in (piece, *parts):
            collection.objects.link(obj)

    def _box(self, name: str, box: Boxes) -> Mesh:
        mesh = box_mesh(name, box[SIZE])
        if name not in self._materials:
            self._materials[name] = materials.new_material(name)
        mesh.materials.append(self._materials[name])
        return mesh


def _copy(asset: OwnAsset, piece: Object) -> list[Object]:
    """Linked duplicates, at their own size."""
    copies = {obj: obj.copy() for obj in family_of(asset.top)}
    for obj, copy in copies.items():
        copy.asset_clear()
        copy.parent = copies.get(obj.parent, piece)
        copy.matrix_parent_inverse = Matrix() if obj == asset.top else obj.matrix_parent_inverse
    top = copies[asset.top]
    top.matrix_basis = Matrix.Translation(-asset.box[:WIDTH] / metres_a_unit()) @ asset.top.matrix_world
    top.hide_render = top.hide_viewport = False
    return list(copies.values())


_CORNERS = np.array([(x, y, z) for z in (0, 1) for y in (-0.5, 0.5) for x in (-0.5, 0.5)])
_FACES = np.array([(0, 1, 5, 4), (1, 3, 7, 5), (3, 2, 6, 7), (2, 0, 4, 6), (4, 5, 7, 6), (2, 3, 1, 0)])


def box_mesh(name: str, size: Boxes) -> Mesh:
    """Standing on its origin. Each face has a sixth of the UV square."""
    mesh = meshes.new_mesh(name, _CORNERS * size / metres_a_unit(), _FACES.ravel(), np.full(len(_FACES), 4))
    cells = np.array([(column, row) for row in range(2) for column in range(3)])
    uvs = (cells[:, None] + np.array([(0.03, 0.03), (0.97, 0.03), (0.97, 0.97), (0.03, 0.97)])) / (3, 2)
    meshes.add_uv_map(mesh, "UVMap", uvs.astype(np.float32))
    mesh.shade_flat()
    return mesh
