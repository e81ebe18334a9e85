"""The sampler and the windows, with networks whose answers are known."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from gesso_backend.core.towns.ground_plans import BUILDING, GRASS, GROUND, ROAD, UNDECIDED, WATER
from gesso_backend.models.pyramid_diffusion import pyramid
from gesso_backend.models.pyramid_diffusion.sampler import MaskedSampling, denoise
from gesso_backend.models.pyramid_diffusion.tokens import MASK, classes_of, heights_of, shrink, to_tokens
from training.town.settings import PYRAMID

ONE_STEP = dict.fromkeys((8, 2, 1), MaskedSampling(1, 0, 1, 0))


class Copier:
    """It answers with the coarser plan, or at the first scale with grass, and notes what it was shown."""

    def __init__(self, config):
        self.config, self.shown = config, []

    def __call__(self, tokens, coarser, styles, layouts):
        self.shown.append(tokens)
        ratio = self.config.coarser_cell // self.config.cell
        answer = coarser.repeat_interleave(ratio, 1).repeat_interleave(ratio, 2) if ratio else tokens * 0 + GRASS
        return 99.0 * F.one_hot(answer.long(), MASK)


def sampled(given):
    networks, shares = [Copier(config) for config in PYRAMID], []
    conditions = pyramid.PyramidConditions(0, [0], False, 0)
    plan = pyramid.sample_pyramid(networks, ONE_STEP, given, conditions, torch.device("cpu"), shares.append)
    assert sum(shares) == pytest.approx(1)
    return plan, networks


@pytest.mark.parametrize("shape", [(16, 16), (33, 401), (130, 77)])
def test_every_cell_is_filled_from_the_coarser_cell_above_it_and_given_ones_stay(shape):
    given = torch.full(shape, MASK, dtype=torch.uint8)
    expected = torch.full_like(given, GRASS)
    row, column = (side // 8 * 8 - 8 for side in shape)
    given[row : row + 6, column : column + 8] = expected[row : row + 8, column : column + 8] = WATER
    given[0, 0] = expected[0, 0] = BUILDING
    assert torch.equal(sampled(given)[0], expected)


def test_a_window_sees_a_quarter_of_itself_from_those_before():
    _, networks = sampled(torch.full((72, 72), MASK, dtype=torch.uint8))
    first, *others = torch.cat(networks[-1].shown) != MASK
    assert (len(others), first.any()) == (8, False)
    assert all(shown[:8, :28].all() or shown[:28, :8].all() for shown in others)
    assert not any(shown[8:, 8:].any() for shown in others)


def test_memory_is_bounded_by_the_batch():
    batches = list(pyramid._batches(2052, 2052, 32))
    assert max(map(len, batches)) == 16
    assert len({corner for batch in batches for corner in batch}) == 102**2


@pytest.mark.parametrize("remasking", [0, 0.5])
def test_cells_are_drawn_as_often_as_the_network_says(remasking):
    logits = torch.full((1, 64, 64, MASK), -99.0)
    logits[..., [GROUND, ROAD, BUILDING, MASK - 1]] = torch.tensor([0.5, 0.2, 0.3, 1]).log()
    given, sampling = torch.full((1, 64, 64), MASK, dtype=torch.uint8), MaskedSampling(5, 0, 1, remasking)
    tokens = denoise(lambda _: logits, given, sampling, [np.random.default_rng(0)], True)
    assert [float((tokens == one).float().mean()) for one in (GROUND, ROAD, MASK - 1)] == pytest.approx(
        [0.5, 0.2, 0.3], abs=0.03
    )


def test_tokens_keep_classes_and_roughly_heights():
    classes, heights = torch.tensor([[ROAD, UNDECIDED, BUILDING, BUILDING, BUILDING], [0, 0, 0, 30, 255]]).byte()
    assert torch.equal(classes_of(tokens := to_tokens(classes, heights)), classes)
    assert heights_of(tokens).tolist() == [0, 0, 0, 31, 120]


@pytest.mark.parametrize("row", range(8))
def test_a_narrow_street_survives_shrinking(row):
    tokens = torch.full((16, 16), BUILDING, dtype=torch.uint8)
    tokens[row : row + 4] = ROAD
    assert (shrink(tokens, 8) == ROAD).all(1).any()
