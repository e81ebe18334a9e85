"""Generating splats, as a `Feature`."""

from bpy.types import Object

from gesso.api.import_export import write_splats
from gesso.features.mesh.feature import GenerationFeature
from gesso.features.splats import sources
from gesso.features.splats.job import FitSteps, SplatSteps
from gesso.jobs.job import JobSteps, Result
from gesso.scene.io import files
from gesso_backend.core.splats.files import FORMATS
from gesso_backend.features.mesh.spec import MeshOptions
from gesso_backend.features.splats.spec import KIND, SplatOptions


class SplatsFeature(GenerationFeature):
    kind, label, icon, settings = KIND, "Splats", "OUTLINER_OB_POINTCLOUD", "gesso_splats"

    def steps(self, objects: list[Object], options: SplatOptions, previews: bool) -> JobSteps:
        return FitSteps(options) if options.source else SplatSteps(MeshOptions(**options.shared()), options)

    def check_source(self, source: list[Object]) -> None:
        sources.meshes_among(source)

    def write(self, result: Result, target: files.Output, up: str = "auto") -> list[str]:
        return write_splats(result, target, up) if target.path.suffix.lower() in FORMATS else files.add_to(*target)


FEATURE = SplatsFeature()
