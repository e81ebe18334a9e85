"""The objects of a texture job, copied into arrays. It holds no reference to Blender's data, which undo would free."""

import itertools
from collections.abc import Generator, Mapping

import numpy as np
from bpy.types import Object
from mathutils import Matrix
from numpy.typing import NDArray

from gesso.features.texture import part_prompts, regions, repaints
from gesso.features.texture.texture_sets import plan_sets, repetition_notes
from gesso.features.texture.unwrapping import Faces, unwrap
from gesso.scene import cameras, modes, poses, targets
from gesso.scene.geometry import evaluation, meshes
from gesso.scene.geometry.uv_check import UvProblem, find_problem, tile_numbers
from gesso.scene.history import material_takes
from gesso.scene.images import PLAIN, picture_files
from gesso.scene.shading import attributes, materials, see_through
from gesso_backend.core.data import COLOUR, Floats, Ints, SurfaceAttribute, check_job_size
from gesso_backend.core.errors import Code, GessoError, listing
from gesso_backend.features.texture.spec import TextureOptions


class TextureSnapshot:
    """Every dictionary is by the objects' session_uid. `draft` is the key of the take that the job is to finish.

    `is_aimed` says that its paint must land where a camera sees, even if the options have none.
    """

    def __init__(
        self, places: Mapping[Object, Matrix | None], options: TextureOptions, draft: str = "", is_aimed: bool = False
    ) -> None:
        self.options, self.draft, self._is_aimed = options, draft, is_aimed or bool(options.cameras)
        self.cameras = [*map(cameras.read, options.cameras)]
        self.notes: list[str] = []
        self._places = {obj.session_uid: place for obj, place in places.items()}
        self.surfaces: dict[int, evaluation.Triangles] = {}
        painted = self._read_surfaces(list(places))
        self.pictures = attributes.Pictures()
        self.region = self._read_region(painted)
        wanted = {uid: regions.trim(attribute, self.pictures) for uid, attribute in self.region.items()}
        if wanted and not any(each.any() for each in wanted.values()):
            raise regions.empty_error(options)
        self._kept_slots: dict[int, list[int]] = {}  # whose faces are left out of the surfaces
        painted = self._leave_out_see_through(painted, wanted)
        wanted = {uid: attribute.corners.any(axis=(1, 2)) for uid, attribute in self.region.items()}

        self.names = {uid: obj.name for uid, obj in painted.items()}
        self.slot_names = {uid: part_prompts.slot_names(obj) for uid, obj in painted.items()}
        self.modified = {uid for uid, obj in painted.items() if obj.modifiers}
        self.matrices = {uid: np.array(self._places[uid] or obj.matrix_world, float) for uid, obj in painted.items()}
        self._fingerprints = {uid: meshes.fingerprint(obj) for uid, obj in painted.items()}
        self.shown = {uid: list(map(material_takes.shown_key, materials.in_slots(obj))) for uid, obj in painted.items()}
        self.rest = self._read_rest_pose(painted)

        self.sets, notes = plan_sets(painted, self.surfaces, wanted or None, options.uv == "new", self._is_aimed)
        self.notes += notes
        self.sets_of: dict[int, list[int]] = {uid: [] for uid in painted}  # the indices of those that it is in
        for index, texture_set in enumerate(self.sets):
            for uid in texture_set.slots:
                self.sets_of[uid].append(index)
        self.in_place = [
            repaints.in_place(each, painted, options, self.pictures) if wanted else None for each in self.sets
        ]
        self.present = self._read_present(painted) if wanted or draft or (options.strength or 1) < 1 else None
        alpha = attributes.joined(
            attributes.cut_outs(obj, self.surfaces[uid], self.pictures) for uid, obj in painted.items()
        )
        self.alpha = alpha if attributes.cuts(alpha) else None
        self.prompts, self.prompt_of = part_prompts.assign_prompts(painted, self.surfaces, self.sets, options)
        self.reference = picture_files.read_picture(options.reference)

        numbers = itertools.count()
        # For each set, its tiles and their places among the request's.
        self.tile_indices = [{tile: next(numbers) for tile in self._tiles(index)} for index in range(len(self.sets))]
        check_job_size(0, 0 if options.density or wanted else sum(map(len, self.tile_indices)) * options.size**2)
        self.new_uvs: dict[int, Floats] = {}  # for the face corners without modifiers
        self.repeating: set[int] = set()  # the sets whose UVs leave the unit square
        self._new_map: str | None = None  # its name among the surfaces' maps

    @property
    def needs_new_map(self) -> bool:
        return self.sets[-1].needs_new_map

    @property
    def origin(self) -> NDArray[np.float64]:
        """Of its request, in the world: near the meshes, where float32 is precise."""
        first = next(iter(self.surfaces.values()))
        return first.positions[first.vertices[0, 0]]

    def unwrap(self) -> Generator[None, None, None]:
        """Yields until the new map is made. The scene does not get it yet."""
        with modes.object_mode():
            pieces, piece_of = self._faces_to_unwrap()
        layouts = yield from unwrap(pieces)
        while modes.why_not_now():
            yield
        with modes.object_mode():
            self._take_new_map(layouts, piece_of)

    def painted_uvs(self, uid: int) -> tuple[Floats, Ints]:
        """One object's UVs, (triangles, 3, 2), each on its own set's map, and each triangle's tile or -1."""
        surface = self.surfaces[uid]
        uvs, indices = np.zeros((len(surface.slots), 3, 2), np.float32), np.full(len(surface.slots), -1, np.int32)
        for index in self.sets_of.get(uid, ()):
            if (chosen := (texture_set := self.sets[index]).chosen(uid, surface.slots)).any():
                own = surface.uvs(self._new_map if texture_set.needs_new_map else texture_set.uv_map, chosen)
                assert own is not None
                tiles, numbers = np.array(list(self.tile_indices[index].items())).T
                uvs[chosen] = own
                indices[chosen] = numbers[np.searchsorted(tiles, tile_numbers(own)) if texture_set.udim else 0]
                if not texture_set.udim and (own.min() < -1e-4 or own.max() > 1 + 1e-4):
                    self.repeating.add(index)
        return uvs, indices

    def stale_reason(self) -> str | None:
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

    def _read_surfaces(self, objects: list[Object]) -> dict[int, Object]:
        """Returns the objects that have faces."""
        for obj in objects:
            obj.data.update_tag()  # scripts can edit a mesh without Blender noticing
        surfaces = evaluation.read_all([(obj, self._places[obj.session_uid]) for obj in objects])
        self.surfaces = {obj.session_uid: each for obj, each in zip(objects, surfaces, strict=True) if len(each.slots)}
        empty = [obj.name for obj in objects if obj.session_uid not in self.surfaces]
        if not self.surfaces:
            instanced = any(each.type == "NODES" for obj in objects for each in obj.modifiers)
            remedy = "If its nodes make instances, add Realize Instances." if instanced else ""
            raise GessoError(Code.INPUT, f"There are no faces to paint in {listing(empty)}.", remedy)
        if empty:
            self.notes.append(f"There are no faces in {listing(empty)}, so nothing was painted there.")
        for obj in objects:
            if obj.data.library and not obj.material_slots:
                raise meshes.linked_error(obj, "a material slot")
        return {obj.session_uid: obj for obj in objects if obj.session_uid in self.surfaces}

    def _leave_out_see_through(
        self, objects: dict[int, Object], wanted: Mapping[int, NDArray[np.bool_]]
    ) -> dict[int, Object]:
        """Returns the objects that still have faces."""
        placed = [(obj, self.surfaces[uid]) for uid, obj in objects.items()]
        prompted = part_prompts.prompted_materials(objects.values(), self.options)
        kept, notes = see_through.left_unpainted(placed, [wanted.get(uid) for uid in objects], prompted)
        self.notes += notes
        for uid, obj in objects.items():
            self._kept_slots[uid] = [index for index, each in enumerate(materials.in_slots(obj)) if each in kept]
            rest = see_through.others(obj, self.surfaces[uid], kept)
            self.surfaces[uid] = self.surfaces[uid].only(rest)
            if self.region:
                self.region[uid] = attributes.only(self.region[uid], rest)
        self.surfaces = {uid: surface for uid, surface in self.surfaces.items() if len(surface.slots)}
        self.region = {uid: attribute for uid, attribute in self.region.items() if uid in self.surfaces}
        return {uid: objects[uid] for uid in self.surfaces}

    def _read_rest_pose(self, painted: dict[int, Object]) -> list[evaluation.Triangles] | None:
        """None unless it is another shape of the very same faces."""
        with poses.at_rest(() if self.options.pose == "current" or self._is_aimed else painted.values()) as posed:
            rest = evaluation.read_all([(obj, self._places[uid]) for uid, obj in painted.items() if posed])
        pairs = list(zip(rest, self.surfaces.values(), strict=False))
        if not all((a.positions.shape, a.normals.shape) == (b.positions.shape, b.normals.shape) for a, b in pairs):
            return None
        return None if all(np.allclose(a.positions, b.positions, atol=1e-5) for a, b in pairs) else rest

    def _read_region(self, painted: dict[int, Object]) -> dict[int, SurfaceAttribute]:
        if not self.options.keeps_the_rest:
            return {}
        if self.draft and self.options.regional:
            return {
                uid: attributes.drafted_region(obj, self.surfaces[uid], self.pictures, self.draft)
                for uid, obj in painted.items()
            }
        return regions.read(painted, self.surfaces, self.options, self.pictures)

    def _read_present(self, painted: dict[int, Object]) -> SurfaceAttribute:
        found, simplified = [], []
        for uid, obj in painted.items():
            baked = {
                slot for each in self.sets_of[uid] if not self.in_place[each] for slot in self.sets[each].slots[uid]
            }
            attribute, names = attributes.present_colours(
                obj, self.surfaces[uid], self.pictures, baked, self.options.mask, self.options.keeps_the_rest
            )
            found.append(attribute)
            simplified += names
        if simplified:
            self.notes.append(
                f"The paint of {listing(simplified)} starts from its main picture, without the nodes after it."
            )
        return attributes.joined(found)

    def _tiles(self, index: int) -> list[int]:
        """In a repaint they include those that no face uses, which the new image must not lose."""
        texture_set, kept = self.sets[index], self.in_place[index]
        if not texture_set.udim:
            return [PLAIN]
        tiles = set(kept.pictures[COLOUR] if kept else ())
        for uid in texture_set.slots:
            uvs = self.surfaces[uid].uvs(texture_set.uv_map, texture_set.chosen(uid, self.surfaces[uid].slots))
            assert uvs is not None
            tiles |= set(np.unique(tile_numbers(uvs)).tolist())
        return sorted(tiles)

    def _take_new_map(self, layouts: list[Floats], piece_of: dict[int, int]) -> None:
        objects = targets.by_uid()
        if change := self.stale_reason():
            raise GessoError(Code.CHANGED, change, "Generate again.")
        name = self._new_map = meshes.unused_map_name(objects[uid].data for uid in piece_of)
        self.new_uvs = {uid: layouts[index] for uid, index in piece_of.items()}
        modified = [uid for uid in piece_of if objects[uid].modifiers]
        placed = [(objects[uid], Matrix(self.matrices[uid].tolist())) for uid in modified]
        anew = evaluation.read_with_map(placed, name, [self.new_uvs[uid] for uid in modified])
        for uid, surface in zip(modified, anew, strict=True):
            self.surfaces[uid] = surface.only(~np.isin(surface.slots, self._kept_slots[uid]))
        repeated = []
        for uid in piece_of:
            obj, surface = objects[uid], self.surfaces[uid]
            if not obj.modifiers:
                surface.uv_maps[name] = self.new_uvs[uid]
            chosen = self.sets[-1].chosen(uid, surface.slots)
            if (uvs := surface.uvs(self._new_map, chosen)) is None:
                raise discards_uvs(obj.name)
            problem = obj.modifiers and find_problem(uvs, surface.areas[chosen], surface.areas.sum())
            if problem in (UvProblem.OVERLAPPING, UvProblem.TILING, UvProblem.STACKED):
                repeated.append(obj.name)
        self.notes += repetition_notes(repeated)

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
            meshes.require_room_for_map(obj)
            slots = meshes.face_slots(obj.data, len(obj.material_slots))
            faces = np.any([texture_set.chosen(uid, slots) for uid in uids], axis=0)
            if not faces.any():
                raise discards_uvs(obj.name)
            pieces.append(Faces.of(obj, faces))
        return pieces, {uid: index for index, uids in enumerate(users.values()) for uid in uids}


def discards_uvs(name: str) -> GessoError:
    return GessoError(Code.INPUT, f'The modifiers of "{name}" make faces that have no UVs.', "Apply them first.")
