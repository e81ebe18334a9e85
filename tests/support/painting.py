"""Jobs run in this process, with the real models or an oracle."""

import io
from dataclasses import replace
from unittest import mock

import numpy as np
import torch
from PIL import Image

from gesso_backend.core.progress import Reporter
from gesso_backend.features.texture import run as texture
from gesso_backend.features.texture.planning import plan_views
from gesso_backend.features.texture.resolved_options import ResolvedOptions
from gesso_backend.features.texture.spec import TextureOptions, TextureRequest
from gesso_backend.features.texture.subject import Subject
from gesso_backend.geometry.indexing import sample_image
from gesso_backend.runtime.devices import best_device
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.texturing.planning import outside
from tests.support import shapes
from tests.support.oracle import Oracle, flat


def paint(models, prompt="red brick", reporter=None, candidates=8, given=None, **options):
    """`given` goes into the request. Surveying the usual number of candidate cameras would take most of the time."""
    options = TextureOptions(prompt, **{"size": 64, "views": 2, "steps": 3, "refine": False} | options)
    with mock.patch.object(outside, "_CANDIDATES", candidates):
        return texture.run(
            TextureRequest(shapes.ball(), options, previews=True, **given or {}), models, reporter or Reporter()
        )


def texels(result):
    return np.array(Image.open(io.BytesIO(result.tiles[0]["colour"])), float)


class OracleCache(ModelCache):
    """Its image model paints `picture(view, prompt)`, in two steps."""

    def __init__(self, picture, **oracle):
        super().__init__()
        self.oracle = PromptedOracle(picture, **oracle)

    def best(self, allowed):
        model = super().best(allowed)
        return replace(model, settings=replace(model.settings, steps=2, latent_sync_until=0.5, colour_syncs=0))

    def get(self, model, reporter=None):
        return self.oracle


class PromptedOracle(Oracle):
    def __init__(self, picture, **options):
        super().__init__(picture, spread=0, **options)
        self.seen = []

    def conditions(self, views, prompts, negative):
        self.seen += zip(views, prompts, strict=True)
        return [self._latents(self.picture(*each)[None])[0] for each in zip(views, prompts, strict=True)]


def request_for(mesh, given=None, prompt="any", **options):
    return TextureRequest(mesh, TextureOptions(prompt, **{"size": 256, "seed": 1} | options), **given or {})


def planned(request, candidates=12):
    """The subject and its plan."""
    resolved = ResolvedOptions.of(request, request.options.candidates()[0])
    subject = Subject.of(request, resolved, best_device(), Reporter())
    with mock.patch.object(outside, "_CANDIDATES", candidates):
        return subject, plan_views(request, resolved, subject, {}, lambda: None)


def painted(request, models, candidates=12):
    with mock.patch.object(outside, "_CANDIDATES", candidates):
        return texture.run(request, models, Reporter())


def colours_on(mesh, result, count=5000):
    """Points spread over the mesh, and the sRGB of the texels there in 0..1."""
    points, picture = shapes.surface(mesh).sample_points(count), torch.tensor(texels(result)[::-1] / 255).float()
    uvs = (torch.tensor(mesh.uvs)[points.triangles.cpu()] * points.weights.cpu()[..., None]).sum(1)
    return points, sample_image(picture.permute(2, 0, 1), 2 * uvs - 1).to(points.positions.device)


def by_first_word(view, prompt):
    return flat(*{"red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1)}[prompt.split(",")[0]])(view)


def psnr(a, b):
    return float(-10 * np.log10(float(((a - b) ** 2).mean())))


def join_ratio(texture):
    """How much the last column differs from the first, against neighbouring columns elsewhere."""
    texture = texture.astype(float)
    return float(np.abs(texture[:, 0] - texture[:, -1]).mean() / np.abs(np.diff(texture, axis=1)).mean())
