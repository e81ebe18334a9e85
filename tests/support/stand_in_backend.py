"""The real server and jobs, with a painter whose pictures are known. The prompt's first word picks them."""

import time
from dataclasses import replace

import torch

from gesso_backend.models.library import Library
from gesso_backend.server.main import main
from gesso_backend.server.runner import JobRunner
from tests.support.oracle import Oracle, flat, position_colours

PICTURES = {
    "position": position_colours,
    "grey": flat(128 / 255, 128 / 255, 128 / 255),
    "red": flat(0.8, 0.1, 0.1),
    "blue": flat(0.1, 0.1, 0.8),
    "black": flat(0, 0, 0),
    "nan": flat(torch.nan, 0, 0),
    "endless": flat(0.5, 0.5, 0.5),
}


class StandIn(Oracle):
    def conditions(self, views, prompts, negative):
        self.word = prompts[0].split(",")[0]
        if self.word == "bug":
            raise KeyError("a bug")
        if self.word == "oom":
            raise torch.OutOfMemoryError
        self.picture = PICTURES[self.word]
        return super().conditions(views, prompts, negative)

    def predict(self, *args):
        time.sleep(0.2 * (self.word == "endless"))
        return super().predict(*args)


class StandInLibrary(Library):
    def choose(self, model):
        entry = super().choose(model)
        return replace(entry, settings=replace(entry.settings, steps=2, latent_sync_until=0, colour_syncs=0), words={})

    def painter(self, entry):
        return StandIn(None, spread=0)


if __name__ == "__main__":
    runner = JobRunner()
    runner.models = StandInLibrary()
    main(runner)
