"""A depth estimator looks at the picture, and its depth becomes a scene or a plaque."""

import math
from dataclasses import replace

import numpy as np
import torch
from PIL import Image, ImageOps

from gesso_backend.core import recipes
from gesso_backend.core.data import THUMBNAIL_SIZE
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry.model import Model
from gesso_backend.features.relief import plaque, scene
from gesso_backend.features.relief.spec import MAX_RESOLUTION_LEVEL, ReliefOptions, ReliefRequest, ReliefResult
from gesso_backend.images.image_files import as_png, on_grey, read_input_image
from gesso_backend.models.protocols import DepthEstimate, DepthEstimator
from gesso_backend.runtime import failures
from gesso_backend.runtime.model_cache import ModelCache

_DEPTH_PIXELS = 1024**2  # at the most, which is a little more than MoGe-2 resolves
_LEAST_SIDE = 8  # pixels
_MOST_ASPECT = 16
_ESTIMATED = 0.8  # of the progress bar


@torch.inference_mode()
def run(request: ReliefRequest, models: ModelCache, reporter: Reporter) -> ReliefResult:
    options, name, picture = request.options, request.picture.name, read_input_image(request.picture)
    aspect = picture.width / picture.height
    if min(picture.size) < _LEAST_SIDE or max(aspect, 1 / aspect) > _MOST_ASPECT:
        cause = f"The picture {name} has {picture.width} by {picture.height} pixels, which is too small or too narrow."
        remedy = f"Its shorter side needs {_LEAST_SIDE} pixels, and 1/{_MOST_ASPECT} of the longer."
        raise GessoError(Code.INPUT, cause, remedy)
    model = models.best(options.candidates())
    model.require_fit(models.description)
    reporter.expect(1)
    seen = _scaled_down(picture, math.sqrt(_DEPTH_PIXELS / (picture.width * picture.height)))
    estimate = _estimated(seen, model, options, models, reporter)
    is_opaque = torch.from_numpy(np.array(seen.getchannel("A")) >= 128)
    estimate = replace(estimate, depth=estimate.depth.where(is_opaque, math.inf))
    if not estimate.depth.isfinite().any():
        cause = f"{model.label} found no surface in {name}: all of it is sky, or transparent."
        raise GessoError(Code.INPUT, cause, "Try a picture with something nearer in it.")
    reporter.advance(_ESTIMATED)

    reporter.stage("Building the mesh")
    notes: list[str] = []
    if options.form == "plaque":
        mesh = plaque.build(estimate.depth.numpy(), aspect, options)
    else:
        mesh, notes = scene.build(estimate, aspect, options, reporter)
        if estimate.fov_is_assumed:
            notes.append(f"The picture does not show its field of view, so {estimate.fov:.0f}° was assumed.")
    texture = as_png(np.array(on_grey(_scaled_down(picture, options.size / max(picture.size))))[::-1])
    thumbnail = ImageOps.flip(ImageOps.pad(seen, (THUMBNAIL_SIZE, THUMBNAIL_SIZE))).tobytes()
    used = replace(options, model=model.name, seed=options.seed or 0)
    return ReliefResult(mesh, texture, recipes.new(used, model.credits()), notes, thumbnail)


def _estimated(
    picture: Image.Image, model: Model, options: ReliefOptions, models: ModelCache, reporter: Reporter
) -> DepthEstimate:
    image = torch.from_numpy(np.array(on_grey(picture))).permute(2, 0, 1) / 255

    def estimate() -> DepthEstimate:
        reporter.stage(f"Loading {model.label}")
        estimator: DepthEstimator = models.get(model, reporter)
        reporter.stage("Estimating depth")
        return estimator.estimate_depth(image, options.fov, options.resolution_level / MAX_RESOLUTION_LEVEL)

    lower = ", or lower the resolution level" if options.resolution_level else ""
    cause = f"{model.label} ran out of memory on this device ({models.description})."
    with failures.explaining_failures(cause, f"Close other programs that use it{lower}."):
        return models.retry_on_oom(estimate)


def _scaled_down(picture: Image.Image, factor: float) -> Image.Image:
    size = round(picture.width * factor), round(picture.height * factor)
    return picture.resize(size, Image.Resampling.LANCZOS) if factor < 1 else picture
