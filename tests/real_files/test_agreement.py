import pytest

from benchmarks import assets
from benchmarks.methods import CASES, score


@pytest.mark.parametrize("name", ["spot", pytest.param("barrel", marks=pytest.mark.slow)])
def test_the_starters_views_agree_and_keep_their_detail(name):
    prompt, surface = CASES[name], assets.surface_of(assets.load(name))
    alone = score(surface, prompt, seed=1, sync="off")
    for fast in (False, True):
        synced = score(surface, prompt, seed=1, fast=fast)
        assert synced.difference <= 0.3 * alone.difference
        assert synced.detail >= 0.8 * alone.detail
