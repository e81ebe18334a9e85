"""From splats to a closed solid, which stands on the origin."""

from dataclasses import replace

import torch

from gesso_backend.core import recipes
from gesso_backend.core.options import seed_or_random
from gesso_backend.core.progress import Reporter
from gesso_backend.features.mesh.spec import ShapeResult, SplatsToMeshRequest
from gesso_backend.features.mesh.tsdf_fusion import fuse
from gesso_backend.geometry.remeshing import cells_for, remesh_watertight
from gesso_backend.runtime.model_cache import ModelCache


@torch.inference_mode()
def run(request: SplatsToMeshRequest, models: ModelCache, reporter: Reporter) -> ShapeResult:
    options, notes = request.options, list[str]()
    shape = fuse(request.splats, models.device, reporter, notes)
    reporter.stage("Closing the mesh")
    shape = remesh_watertight(shape, cells_for(shape))
    base, top = shape.base(), shape.bounds()[1][2]
    scale = options.height / float(top - base[2]) if options.height else 1.0
    splats = request.splats.scale_translate(scale, -scale * base.numpy())
    recipe = recipes.new(replace(options, seed=seed_or_random(options.seed)), [])
    return ShapeResult(
        [shape.scale_translate(scale, -scale * base).to_numpy()], [recipe], notes, None, [splats], base.tolist()
    )
