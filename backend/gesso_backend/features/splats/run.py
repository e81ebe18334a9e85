"""The splat job: fit splats to a mesh, or thin those that a model made."""

from dataclasses import replace

import numpy as np
import torch
from PIL import Image

from gesso_backend.core import recipes
from gesso_backend.core.data import THUMBNAIL_SIZE, ImageData
from gesso_backend.core.options import seed_or_random
from gesso_backend.core.progress import Reporter
from gesso_backend.core.splats.cloud import Splats
from gesso_backend.core.splats.thinning import thinned
from gesso_backend.features.mesh.spec import MeshOptions
from gesso_backend.features.splats.appearance import Appearance
from gesso_backend.features.splats.fitting import fit
from gesso_backend.features.splats.spec import FITTED, SplatOptions, SplatRequest, SplatResult, TexturedMesh
from gesso_backend.geometry.device_mesh import DeviceMesh, frame_of
from gesso_backend.images.colour import to_bytes
from gesso_backend.images.image_files import read_rgba
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.splats.gaussians import Gaussians
from gesso_backend.rendering.splats.renderer import render
from gesso_backend.runtime.model_cache import ModelCache

_GENERATED_LIGHT = 0.6  # the image model's colour is unlit, and would show no form


def run(request: SplatRequest, models: ModelCache, reporter: Reporter) -> SplatResult:
    options, made_by = request.options, request.made_by
    if made_by:  # which knows the seed and the models that were used
        options = replace(options, **MeshOptions(**made_by["options"]).shared())
    options = replace(options, seed=seed_or_random(options.seed))
    if isinstance(request.subject, TexturedMesh):
        splats = _fitted(request.subject, options, models.device, reporter)
    else:
        reporter.stage("Thinning")
        splats = thinned(request.subject, options.count or len(request.subject))
    recipe = made_by | recipes.new(options, made_by.get("models", []))
    return SplatResult(splats, recipe, _thumbnail(Gaussians.from_numpy(splats, models.device)))


def _fitted(subject: TexturedMesh, options: SplatOptions, device: torch.device, reporter: Reporter) -> Splats:
    pictures = [each if isinstance(each, ImageData) else _decoded(each) for each in subject.pictures]
    usual_light = 0.0 if options.source else _GENERATED_LIGHT
    light = usual_light if options.light is None else options.light
    appearance = Appearance(DeviceMesh.from_mesh(subject.mesh, device), pictures, subject.colour, subject.alpha, light)
    splats = fit(appearance, options.count or FITTED, options.iterations, options.seed or 0, reporter).to_numpy()
    centre, radius = frame_of(subject.mesh)
    if options.source and options.height:
        scale = options.height / max(2 * centre[2], radius / 1000)
        centre, radius = centre * scale, radius * scale
    return splats.scale_translate(radius, centre)


def _decoded(file: bytes) -> ImageData:
    return ImageData(np.asarray(read_rgba(file, "texture"))[::-1].copy(), srgb=True)


def _thumbnail(gaussians: Gaussians) -> bytes:
    image = render(gaussians, Camera(30, 20).framing(gaussians.means, 0.04), THUMBNAIL_SIZE).flip(0)
    premultiplied = to_bytes(image)
    return Image.frombytes("RGBa", (THUMBNAIL_SIZE, THUMBNAIL_SIZE), premultiplied.tobytes()).convert("RGBA").tobytes()
