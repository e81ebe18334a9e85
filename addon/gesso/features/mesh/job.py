"""The stages of a job that generates an object."""

from collections.abc import Generator
from dataclasses import replace
from typing import ClassVar

import bpy
import numpy as np
from mathutils import Matrix

from gesso import headless
from gesso.features.mesh import inputs as mesh_inputs
from gesso.features.mesh.decimation import decimated
from gesso.features.mesh.objects import BakedMesh, add_meshes, add_splats
from gesso.features.picture.feature import PictureSteps
from gesso.jobs import scheduler
from gesso.jobs.job import JobSteps, Result, Update, scale_progress
from gesso.scene import modes, targets
from gesso.scene.geometry.polygons import MAIN, Polygons
from gesso.scene.history import object_takes
from gesso.scene.images import picture_files
from gesso.scene.shading import materials
from gesso.scene.splats import fallback
from gesso_backend.core.data import COLOUR, Floats, InputImage, Mesh, SurfaceAttribute, TriMesh
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.messages import Progress
from gesso_backend.core.options import seed_or_random
from gesso_backend.core.splats.cloud import Splats
from gesso_backend.features.mesh.spec import BakeRequest, MeshOptions, ShapeRequest, ShapeResult, SplatsToMeshRequest
from gesso_backend.features.splats.spec import SplatOptions, SplatRequest, SplatResult, TexturedMesh

_DRAWN, _GENERATED = 0.15, 0.5  # shares of the progress bar


class MeshSteps(JobSteps):
    """A mesh, splats or both. Splats are fitted to the painted mesh, unless the model's own will do."""

    kind: ClassVar[str] = "mesh"
    keeps_mesh = True

    def __init__(self, options: MeshOptions, splat_options: SplatOptions | None) -> None:
        self._options = options = replace(options, seed=seed_or_random(options.seed))  # for the picture and the mesh
        self._splat_options = splat_options
        self._request: ShapeRequest | SplatsToMeshRequest
        with modes.object_mode():
            if options.source:
                splats, self._place = mesh_inputs.source_splats(targets.by_name(options.source))
                self._request = SplatsToMeshRequest(options, splats)
            else:
                request, self._place = mesh_inputs.request(options)
                self._request = replace(request, splats_suffice=not (self.keeps_mesh or options.restyles))
        self._picture = PictureSteps(options.picture()) if options.draws_picture else None
        self._reference = picture_files.read_picture(options.reference)
        self._meshes: list[BakedMesh] = []
        self._splats: list[SplatResult] = []
        self._notes: list[str] = []

    def stages(self) -> Generator[Update, None, None]:
        request, begun = self._request, 0.0
        if self._picture and isinstance(request, ShapeRequest):
            yield from scale_progress(self._picture.stages(), 0, begun := _DRAWN)
            request = replace(request, pictures=[InputImage("that the image model drew", self._picture.result.file)])
        generated: ShapeResult = yield from scale_progress(scheduler.backend.run(request), begun, _GENERATED)
        self._place @= Matrix.Translation(generated.origin or (0, 0, 0))
        self._notes += generated.notes
        count = len(generated.recipes)
        for number in range(count):
            start, end = (_GENERATED + (1 - _GENERATED) * each / count for each in (number, number + 1))
            title = f"Take {number + 1} of {count}" if count > 1 else ""
            yield from scale_progress(self._finish(generated, number), start, end, title)

    def apply(self) -> Result:
        picture = self._picture and self._picture.image()
        objects, shown = [], [picture] if picture else []
        if self.keeps_mesh:
            objects = add_meshes(self._meshes, self._place, picture)
            shown = materials.images_in(objects[0].data.materials[0]) + shown
        if self._splats:
            objects.append(add_splats(self._splats, self._place, picture))
            self._notes += fallback.let_cycles_through()
        modes.push_undo_step(self.kind.title())
        takes = object_takes.of(objects[:1])
        recipe = takes[0].recipe
        return Result(objects, shown, recipe["options"]["seed"], list(dict.fromkeys(self._notes)), recipe, takes)

    def _finish(self, generated: ShapeResult, number: int) -> Generator[Update, None, None]:
        recipe, splats = generated.recipes[number], generated.splats[number] if generated.splats else None
        if self._picture:
            recipe = recipe | {"picture": self._picture.result.recipe}
        subject: TexturedMesh | Splats | None = None if self._options.restyles else splats
        baked_at = 0.5 if self._splat_options and not subject else 1.0
        if generated.solids:
            yield Progress("Reducing and unwrapping")
            solid = generated.solids[number]
            parts, mesh, tangents = yield from self._reduce(solid)
            material = generated.materials[number] if generated.materials else None
            request = BakeRequest(mesh, tangents, solid, recipe, generated.cutout, splats, material, self._reference)
            baked = yield from scale_progress(scheduler.backend.run(request), 0, baked_at)
            self._meshes.append((parts, baked))
            self._notes += baked.notes
            colour = SurfaceAttribute(np.ones_like(mesh.normals), mesh.uvs, mesh.textures)
            subject, recipe = subject or TexturedMesh(mesh, [baked.tiles[0][COLOUR]], colour), baked.recipe
        if self._splat_options and subject:
            stages = scheduler.backend.run(SplatRequest(self._splat_options, subject, recipe))
            self._splats.append((yield from scale_progress(stages, baked_at, 1)))

    def _reduce(self, solid: TriMesh) -> Generator[None, None, tuple[dict[str, Polygons], Mesh, Floats]]:
        options, bare = self._options, replace(solid, colours=None)
        if not (reduced := (yield from headless.call_once(bpy.app.binary_path, decimated, bare, options))):
            raise GessoError(Code.INTERNAL, "Blender could not reduce the mesh.", "Try another seed, or no quads.")
        parts, mesh, _ = reduced
        if len(mesh.triangles) > options.triangles:
            cause = f"This shape has so many holes and pieces that it needs {len(mesh.triangles):,} triangles."
            raise GessoError(Code.OPTION, cause, f"Allow more than {options.triangles:,}, or try another seed.")
        if options.quads and (share := float((parts[MAIN].sizes == 4).mean())) < 0.99:
            reason = "The shape is open, or too fine for even quads at this budget"
            self._notes.append(f"{reason}, so triangles were paired: {share:.0%} quads.")
        return reduced
