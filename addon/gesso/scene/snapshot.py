"""The objects of a texture job, copied into arrays. It holds no reference to Blender's data, which undo would free."""

from collections.abc import Generator, Sequence

import numpy as np
from bpy.types import Object

from gesso.scene import meshes, targets
from gesso.scene.texture_sets import listing, plan_sets, repetition_notes
from gesso.scene.unwrapping import Faces, unwrap
from gesso.scene.uv_check import Problem, find_problem
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.requests import Floats, Ints, Mesh, check_job_size

_MOST_UNMAPPED = 0.02  # of an object's area


class Snapshot:
    """Every dictionary is by the objects' session_uid."""

    def __init__(self, objects: Sequence[Object], size: int) -> None:
        self.surfaces: dict[int, meshes.Triangles] = {}
        self.notes: list[str] = []
        for obj in objects:
            obj.data.update_tag()  # scripts can edit a mesh without Blender noticing
        triangles, empty = 0, []
        for obj in objects:
            surface = meshes.read_evaluated(obj)
            check_job_size(triangles := triangles + len(surface.slots))
            if len(surface.slots):
                self.surfaces[obj.session_uid] = surface
            else:
                empty.append(obj.name)
        if not self.surfaces:
            raise GessoError(Code.INPUT, f"There are no faces to paint in {listing(empty)}.")
        if empty:
            self.notes.append(f"There are no faces in {listing(empty)}, so nothing was painted there.")

        painted = {obj.session_uid: obj for obj in objects if obj.session_uid in self.surfaces}
        self.sets, notes = plan_sets(painted, self.surfaces)
        self.notes += notes
        check_job_size(triangles, len(self.sets), size)
        self.names = {uid: obj.name for uid, obj in painted.items()}
        self._modified = {uid for uid, obj in painted.items() if obj.modifiers}
        self.matrices = {uid: np.array(obj.matrix_world, np.float64) for uid, obj in painted.items()}
        self._fingerprints = {uid: meshes.fingerprint(obj) for uid, obj in painted.items()}
        self.new_uvs: dict[int, Floats] = {}  # for the face corners without modifiers
        self.repeating: set[int] = set()  # the sets whose UVs leave the unit square
        self._new_map: str | None = None  # its name among the surfaces' maps

    @property
    def needs_new_map(self) -> bool:
        return self.sets[-1].needs_new_map

    def unwrap(self) -> Generator[None, None, None]:
        """Yields until the new map is made. The scene does not get it yet."""
        pieces, piece_of = self._faces_to_unwrap()
        layouts = yield from unwrap(pieces)
        while targets.why_not_now():
            yield
        objects = targets.by_uid()
        if change := self.change():
            raise GessoError(Code.CHANGED, change, "Generate again.")
        self._new_map = meshes.unused_map_name(objects[uid].data for uid in piece_of)
        repeated = []
        for uid, index in piece_of.items():
            obj, self.new_uvs[uid] = objects[uid], layouts[index]
            surface = self.surfaces[uid] = meshes.read_evaluated(obj, (self._new_map, layouts[index]))
            self.matrices[uid] = np.array(obj.matrix_world, np.float64)
            chosen = self.sets[-1].chosen(uid, surface.slots)
            if (uvs := surface.uvs(self._new_map, chosen)) is None:
                raise _discards_uvs(obj.name)
            problem = obj.modifiers and find_problem(uvs, surface.areas[chosen], surface.areas.sum())
            if problem in (Problem.OVERLAPPING, Problem.TILING):
                repeated.append(obj.name)
        self.notes += repetition_notes(repeated)

    def painted_uvs(self, uid: int) -> tuple[Floats, Ints]:
        """One object's UVs, (triangles, 3, 2), each on its own set's map, and each triangle's set."""
        surface = self.surfaces[uid]
        uvs, textures = np.zeros((len(surface.slots), 3, 2), np.float32), np.zeros(len(surface.slots), np.int32)
        for index, texture_set in enumerate(self.sets):
            if uid in texture_set.slots and (chosen := texture_set.chosen(uid, surface.slots)).any():
                own = surface.uvs(self._new_map if texture_set.needs_new_map else texture_set.uv_map, chosen)
                assert own is not None
                uvs[chosen], textures[chosen] = own, index
                if own.min() < -1e-4 or own.max() > 1 + 1e-4:
                    self.repeating.add(index)
        return uvs, textures

    def mesh(self) -> Mesh:
        """All the objects as one, near the origin."""
        surfaces = list(self.surfaces.values())
        origin = surfaces[0].positions[surfaces[0].vertices[0, 0]]
        starts = np.cumsum([0, *(len(surface.positions) for surface in surfaces[:-1])]).tolist()
        uvs, textures = zip(*map(self.painted_uvs, self.surfaces), strict=True)
        for (uid, surface), own in zip(self.surfaces.items(), uvs, strict=True):
            if uid in self._modified and _unmapped_share(own, surface) > _MOST_UNMAPPED:
                raise _discards_uvs(self.names[uid])
        return Mesh(
            positions=np.concatenate([(surface.positions - origin).astype(np.float32) for surface in surfaces]),
            triangles=np.concatenate([each.vertices + start for each, start in zip(surfaces, starts, strict=True)]),
            normals=np.concatenate([surface.normals[surface.corners] for surface in surfaces]),
            uvs=np.concatenate(uvs),
            textures=np.concatenate(textures),
        )

    def change(self) -> str | None:
        """A sentence on what has changed in the scene since, if that affects how the textures fit."""
        objects = targets.by_uid()
        for uid, before in self._fingerprints.items():
            if uid not in objects or objects[uid].type != "MESH":
                return f'"{self.names[uid]}" was deleted during the job.'
            now = meshes.fingerprint(objects[uid])
            for part, checksum in before.items():
                if now.get(part) != checksum:
                    return f'The {part} of "{objects[uid].name}" changed during the job.'
        return None

    def _faces_to_unwrap(self) -> tuple[list[Faces], dict[int, int]]:
        """One piece for each mesh, and which piece each object shows."""
        objects, texture_set = targets.by_uid(), self.sets[-1]
        users: dict[object, list[int]] = {}
        for uid in texture_set.slots:
            if texture_set.chosen(uid, self.surfaces[uid].slots).any():
                users.setdefault(objects[uid].data, []).append(uid)
        pieces = []
        for uids in users.values():
            obj = objects[uids[0]]
            require_room_for_map(obj)
            slots = meshes.face_slots(obj.data, len(obj.material_slots))
            faces = np.any([texture_set.chosen(uid, slots) for uid in uids], axis=0)
            if not faces.any():
                raise _discards_uvs(obj.name)
            pieces.append(Faces.of(obj, faces))
        return pieces, {uid: index for index, uids in enumerate(users.values()) for uid in uids}


def require_room_for_map(obj: Object) -> None:
    if len(obj.data.uv_layers) >= meshes.MAX_UV_MAPS:
        cause = f'"{obj.name}" needs a new UV map, and has the {meshes.MAX_UV_MAPS} that Blender allows.'
        raise GessoError(Code.INPUT, cause, "Remove one that it does not use.")


def _unmapped_share(uvs: Floats, surface: meshes.Triangles) -> float:
    """Faces that a modifier adds from nothing, or from another object, have all their UVs at zero."""
    return float(surface.areas[~uvs.any(axis=(1, 2))].sum() / (surface.areas.sum() or 1))


def _discards_uvs(name: str) -> GessoError:
    return GessoError(Code.INPUT, f'The modifiers of "{name}" make faces that have no UVs.', "Apply them first.")
