from dataclasses import replace

import torch

from gesso_backend.core import recipes
from gesso_backend.core.options import seed_or_random
from tests.support.tower.spec import TowerResult


def run(request, models, reporter):
    reporter.stage("Stacking")
    options = replace(request.options, seed=seed_or_random(request.options.seed))
    widths = 1 + torch.rand(options.floors, generator=torch.Generator().manual_seed(options.seed))
    return TowerResult(widths.numpy(), recipes.new(options, []))
