"""The sampler and the windows, with networks whose answers are known."""

from unittest import mock

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from gesso_backend.core.towns.ground_plans import BUILDING, GRASS, GROUND, ROAD, UNDECIDED, WATER
from gesso_backend.models.pyramid_diffusion import pyramid
from gesso_backend.models.pyramid_diffusion.network import ScaleConfig
from gesso_backend.models.pyramid_diffusion.sampler import MaskedSampling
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


def sampled(plan):
    networks, shares = [Copier(config) for config in PYRAMID], []
    conditions = pyramid.PyramidConditions(0, [0], False, 0)
    plan = pyramid.sample_pyramid(networks, ONE_STEP, plan, conditions, torch.device("cpu"), shares.append)
    assert sum(shares) == pytest.approx(1)
    return plan, networks


@pytest.mark.parametrize("shape", [(16, 16), (33, 401), (130, 77)])
def test_every_cell_is_filled_from_the_coarser_cell_above_it_and_given_ones_stay(shape):
    plan = torch.full(shape, MASK, dtype=torch.uint8)
    expected = torch.full_like(plan, GRASS)
    row, column = (side // 8 * 8 - 8 for side in shape)
    plan[row : row + 6, column : column + 8] = expected[row : row + 8, column : column + 8] = WATER
    plan[0, 0] = expected[0, 0] = BUILDING
    assert torch.equal(sampled(plan)[0], expected)


@given(st.sampled_from(PYRAMID), st.integers(0, 60), st.integers(0, 90))
def test_windows_draw_each_cell_once_and_see_beyond_what_they_draw(config, more, step):
    cells, spans = config.window + 4 * more, pyramid.window_spans(config, config.window + 4 * more, step)
    assert [cell for span in spans for cell in range(cells)[span.drawn]] == [*range(cells)]
    for seen, drawn in spans:
        assert len(range(cells)[seen]) == config.window
        assert seen.start * config.cell % (config.coarser_cell or 1) == 0
        assert seen.start <= max(drawn.start - 2, 0)
        assert seen.stop >= min(drawn.stop + 2, cells)


@pytest.mark.parametrize("config", PYRAMID)
def test_no_border_stays_from_one_step_to_the_next_three(config):
    for step in range(80):
        places = [place for later in range(4) for place in pyramid.seams(config, 1024, step + later)]
        assert len(set(places)) == len(places) > 0


def test_memory_is_bounded_by_the_batch():
    _, networks = sampled(torch.full((400, 400), MASK, dtype=torch.uint8))
    assert max(len(batch) for network in networks for batch in network.shown) == 16


def test_windows_in_which_all_is_given_are_skipped():
    plan = torch.full((400, 400), ROAD, dtype=torch.uint8)
    plan[:8, :8] = MASK
    assert [len(batch) for batch in sampled(plan)[1][-1].shown] == [1]


@pytest.mark.parametrize("remasking", [0, 0.5])
def test_cells_are_drawn_as_often_as_the_network_says(remasking):
    logits = torch.full((1, 64, 64, MASK), -99.0)
    logits[..., [GROUND, ROAD, BUILDING, MASK - 1]] = torch.tensor([0.5, 0.2, 0.3, 1]).log()
    network = mock.Mock(return_value=logits, config=ScaleConfig(1, 0, 64, ()))
    plan, sampling = torch.full((64, 64), MASK, dtype=torch.uint8), {1: MaskedSampling(5, 0, 1, remasking)}
    conditions = pyramid.PyramidConditions(0, [0], True, 0)
    tokens = pyramid.sample_pyramid([network], sampling, plan, conditions, torch.device("cpu"), lambda _: None)
    shown = [float((call.args[0] != MASK).float().mean()) for call in network.call_args_list]
    assert shown == pytest.approx([step.share for step in sampling[1].schedule()], abs=0.02)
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
