"""Importing this gives the real server and jobs an image model whose pictures are known. The prompt picks them."""

import os
import time
from dataclasses import replace

import torch

from gesso_backend.core.registry.families import DenoiserSettings, ModelTask
from gesso_backend.features.texture.spec import TextureOptions
from gesso_backend.runtime import model_cache
from gesso_backend.texturing.planning import outside
from tests.support.generated_shapes import StandInShapeGenerator
from tests.support.known_depth import KnownDepth
from tests.support.oracle import Oracle, flat, position_colours

CANDIDATES = outside._CANDIDATES
PICTURES = {
    "position": position_colours,
    "grey": flat(128 / 255, 128 / 255, 128 / 255),
    "red": flat(0.8, 0.1, 0.1),
    "blue": flat(0.1, 0.1, 0.8),
    "stripes": lambda view: (position_colours(view)[:1] * 25 % 2).floor().expand(3, -1, -1) * 0.6 + 0.2,
    "pale plaster": flat(0.9, 0.9, 0.9),
    "planks": flat(0.6, 0.4, 0.2),
    "an object": flat(0.1, 0.8, 0.1),
    "splatted": flat(0.1, 0.8, 0.1),
    "black": flat(0, 0, 0),
    "nan": flat(torch.nan, 0, 0),
    "endless": flat(0.5, 0.5, 0.5),
}


class StandIn(Oracle):
    def draw(self, *_):
        """A red disc on white."""
        line = torch.linspace(-1, 1, 64)
        return torch.tensor([0.8, 0.1, 0.1])[:, None, None].where(line**2 + line[:, None] ** 2 < 0.5, 1)

    def conditions(self, views, prompts, negative):
        self.word = prompts[0].split(",")[0]
        if self.word == "bug":
            raise KeyError("a bug")
        if self.word == "oom":
            raise torch.OutOfMemoryError
        if self.word == "lost":
            raise torch.AcceleratorError("CUDA error: unspecified launch failure")
        if self.word == "crash":
            os._exit(139)
        if self.word == "hang":
            time.sleep(3600)
        self.picture = PICTURES.get(self.word) or PICTURES[self.word.split()[0]]
        return super().conditions(views, prompts, negative)

    def predict(self, *args):
        time.sleep(0.2 * (self.word == "endless"))
        return super().predict(*args)


class StandInEstimator:
    """Half the colour was light. The redder it is, the rougher, and the bluer, the more metallic."""

    def estimate(self, image, _):
        return torch.cat([image / 2, image[:1], image[2:]])


class StandInCache(model_cache.ModelCache):
    def best(self, allowed):
        model = super().best(allowed)
        settings = isinstance(model.settings, DenoiserSettings) and replace(
            model.settings, steps=2, latent_sync_until=0, colour_syncs=0
        )
        return replace(model, settings=settings, words={}) if settings else model

    def get(self, model, reporter=None):
        stand_in = STAND_INS.get(model.family.tasks[0])
        return stand_in() if stand_in else super().get(model, reporter)


def few_cameras(options):
    """Choosing among the usual number of cameras would be most of a job."""
    outside._CANDIDATES = CANDIDATES if options.prompt == "position" else 12
    return denoisers(options)


STAND_INS = {
    ModelTask.VIEW_DENOISER: lambda: StandIn(None, spread=0),
    ModelTask.IMAGE_ESTIMATOR: StandInEstimator,
    ModelTask.DEPTH_ESTIMATOR: KnownDepth,
    ModelTask.SHAPE_GENERATOR: StandInShapeGenerator,
}
denoisers, TextureOptions.denoisers = TextureOptions.denoisers, few_cameras


model_cache.ModelCache = StandInCache
