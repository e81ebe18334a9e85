"""The whole path with the really trained starter: a prompt, a GLB, and the colours read back from it."""

from functools import partial

import pytest

import gesso
from gesso.jobs import scheduler
from tests.support import files, scenes


@pytest.fixture(scope="module", autouse=True)
def own_backend():
    yield
    scheduler.shut_down()


@pytest.fixture(params=["full", pytest.param("fast", marks=pytest.mark.slow)])
def painted(request, tmp_path):
    return partial(paint, tmp_path, request.param)


def paint(folder, quality, prompt):
    """Red, green and blue at points all over the re-imported mesh."""
    scenes.reset()
    gesso.texture(scenes.add("monkey"), prompt, seed=1, size=512, refine=False, quality=quality)
    files.write(folder / "out.glb")
    return scenes.surface_colours(files.read(folder / "out.glb")[0])[1].T


def test_red_brick_is_red(painted):
    red, green, blue = painted("red brick")
    assert ((red > green + 30) & (red > blue + 30)).mean() > 0.7


@pytest.mark.slow
def test_blue_marble_is_blue(painted):
    red, green, blue = painted("blue marble")
    assert ((blue > red + 30) & (blue > green + 20)).mean() > 0.9


def test_mossy_stone_has_green_patches_on_grey(painted):
    red, green, blue = colours = painted("mossy stone")
    assert ((green > red + 5) & (green > blue + 25)).mean() > 0.15
    assert (colours.max(0) - colours.min(0) < 25).mean() > 0.15
