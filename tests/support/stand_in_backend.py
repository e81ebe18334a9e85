"""Importing this gives the real server and jobs an image model whose pictures are known. The prompt picks them."""

import os
import time
from dataclasses import replace

import torch

from gesso_backend.runtime import model_cache
from gesso_backend.texturing import view_planning
from tests.support.generated_shapes import StandInShapeGenerator
from tests.support.oracle import Oracle, flat, position_colours

CANDIDATES = view_planning._CANDIDATES
PICTURES = {
    "position": position_colours,
    "grey": flat(128 / 255, 128 / 255, 128 / 255),
    "red": flat(0.8, 0.1, 0.1),
    "blue": flat(0.1, 0.1, 0.8),
    "stripes": lambda view: (position_colours(view)[:1] * 25 % 2).floor().expand(3, -1, -1) * 0.6 + 0.2,
    "pale plaster": flat(0.9, 0.9, 0.9),
    "an object": flat(0.1, 0.8, 0.1),
    "black": flat(0, 0, 0),
    "nan": flat(torch.nan, 0, 0),
    "endless": flat(0.5, 0.5, 0.5),
}


class StandIn(Oracle):
    adapter = None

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
    def choose(self, options):
        view_planning._CANDIDATES = CANDIDATES if options.prompt == "position" else 12  # the survey is most of a job
        model = super().choose(options)
        return replace(model, settings=replace(model.settings, steps=2, latent_sync_until=0, colour_syncs=0), words={})

    def denoiser(self, *_):
        return StandIn(None, spread=0)

    def estimator(self, _):
        return StandInEstimator()

    def shape_generator(self, *_):
        return StandInShapeGenerator()


model_cache.ModelCache = StandInCache
