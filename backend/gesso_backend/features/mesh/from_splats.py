"""The fuse job: from splats to a closed solid, which stands on the origin."""

from dataclasses import replace

import torch

from gesso_backend.core import recipes
from gesso_backend.core.options import seed_or_random
from gesso_backend.core.progress import Reporter
from gesso_backend.features.mesh.spec import FuseRequest, SculptResult
from gesso_backend.features.mesh.tsdf_fusion import fuse
from gesso_backend.geometry.remeshing import cells_for, solidified
from gesso_backend.runtime.model_cache import Library


@torch.inference_mode()
def run(request: FuseRequest, models: Library, reporter: Reporter) -> SculptResult:
    options, notes = request.options, list[str]()
    shape = fuse(request.splats, models.device, reporter, notes)
    reporter.stage("Closing the mesh")
    shape = solidified(shape, cells_for(shape))
    base, top = shape.base(), shape.bounds()[1][2]
    scale = options.height / float(top - base[2]) if options.height else 1.0
    splats = request.splats.moved(scale, -scale * base.numpy())
    recipe = recipes.new(replace(options, seed=seed_or_random(options.seed)), [])
    return SculptResult([shape.moved(scale, -scale * base).plain()], [recipe], notes, None, [splats], base.tolist())
