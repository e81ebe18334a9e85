"""The material job in this process, with the starter and with the large families on small random weights."""

import io

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.ndimage import gaussian_filter
from scipy.signal import fftconvolve

from benchmarks.materials import LARGE, enlarged, grain, install_small, line_ratios, make, seam, texels
from gesso_backend.core.errors import GessoError
from gesso_backend.features.material import maps, periodic, sampling
from gesso_backend.features.material.spec import MaterialOptions
from gesso_backend.runtime.model_cache import ModelCache
from tests.support import random_models
from tests.support.accelerator import simulated
from tests.support.small_views import shrink_views

MOST = 1.3
LINE = 3  # the marble's own veins reach about 2, and the edges of windows that never overlap about 5


@pytest.fixture(scope="module")
def models():
    return ModelCache(torch.device("cpu"))


@pytest.fixture
def unrolled(monkeypatch):
    """Rolling the maps to a quiet line would hide a seam from a test that looks only at the edges."""
    monkeypatch.setattr(maps, "with_quiet_edges", lambda made: made)


def photograph(width=240, height=160):
    """Blotches that do not repeat, under light that falls off to the left. Returns the blotches and the file."""
    blotches = gaussian_filter(np.random.default_rng(0).normal(size=(height, width)), 1.5)
    lit = (1 + 0.2 * blotches / blotches.std())[..., None] * np.linspace(0.4, 1, width)[:, None] * (170, 120, 80)
    Image.fromarray(lit.clip(0, 255).astype(np.uint8)).save(file := io.BytesIO(), "PNG")
    return blotches, file.getvalue()


@pytest.mark.parametrize("windows", [(16, 16, 0), (16, 16, 2), (21, 16, 0), (50, 16, 2)])
def test_windows_give_every_place_back_at_any_resolution(windows):
    windows = periodic.Windows(*windows)
    picture = torch.rand(2, windows.size, windows.size, generator=torch.Generator().manual_seed(0))

    def doubled(each):
        return each.repeat_interleave(2, -1).repeat_interleave(2, -2)

    torch.testing.assert_close(windows.blend(picture, doubled, batch_size=3), doubled(picture))
    torch.testing.assert_close(windows.blend(doubled(picture), lambda each: each[..., ::2, ::2]), picture)


@pytest.mark.parametrize("name", LARGE)
def test_the_large_families_wrap(name, models, home, monkeypatch):
    shrink_views(monkeypatch)
    install_small(name)
    random_models.install_small_marigold()
    for options in ({"size": 64}, {"size": 100, "pbr": True}, {"size": 128, "photograph": photograph()[1]}):
        assert seam(make(models, "slate", model=name, **options)) <= MOST
    # A random VAE draws a grid of its cells, so before the roll the wrap is held against the lines of that grid.
    monkeypatch.setattr(maps, "with_quiet_edges", lambda made: made)
    ratios = line_ratios(texels(make(models, "slate", model=name, size=128)))
    assert (ratios[:, 0] <= MOST * ratios[:, 8::8].mean(1)).all()


def test_the_starter_leaves_no_line_anywhere_in_a_smooth_material(models, unrolled):
    result = make(models, "marble", size=256)
    assert seam(result) <= MOST
    assert line_ratios(texels(result)).max() < LINE


@pytest.mark.slow
def test_windows_that_never_overlap_would_leave_a_line(models, monkeypatch):
    monkeypatch.setattr(sampling, "_each_steps_windows", lambda windows, steps: [windows] * steps)
    assert line_ratios(texels(make(models, "marble", size=256))).max() > LINE


@pytest.mark.slow
@pytest.mark.parametrize("prompt", ["cobblestone", "brick", "rusty metal"])
def test_a_larger_size_has_the_same_layout_and_finer_detail(models, prompt, unrolled):
    small, large = enlarged(texels(make(models, prompt, size=256)), 1024), texels(make(models, prompt, size=1024))
    assert np.corrcoef(small.mean(2).ravel(), large.mean(2).ravel())[0, 1] > 0.85
    assert grain(large) > 1.3 * grain(small)


def test_a_seed_gives_one_material(models, monkeypatch):
    shrink_views(monkeypatch)
    first, again, other = (make(models, "moss", size=96, seed=seed).maps for seed in (1, 1, 2))
    assert first == again != other


def test_a_photograph_stays_itself_and_is_evenly_lit_and_wraps(models, unrolled):
    blotches, file = photograph()
    result = make(models, "", file, size=128)
    colour = texels(result)
    assert (seam(result) <= MOST, line_ratios(colour).max() < 1.5) == (True, True)
    assert colour[:, 16:48].mean() == pytest.approx(colour[:, -48:-16].mean(), rel=0.03)
    assert colour.mean((0, 1)) / colour.mean() == pytest.approx(np.array([170, 120, 80]) / 123.3, rel=0.03)
    assert (result.recipe["models"], len(result.notes)) == ([], 2)

    def likeness(width, height):
        """Of the middle, to the part of the photograph that is most like it, if a repeat was cut at that size."""
        patch = np.array(Image.fromarray(colour.mean(2).astype(np.float32)).resize((width, height)))[30:90, 30:90]
        return fftconvolve(blotches, (patch - patch.mean())[::-1, ::-1], "valid").max() / patch.size / patch.std()

    cuts = range(120, 146, 2)
    assert max(likeness(width, height) for width in cuts for height in cuts) > 0.85 * blotches.std()


def test_mending_repaints_only_along_the_joins(models, monkeypatch, unrolled):
    shrink_views(monkeypatch)
    joined, mended = (texels(make(models, prompt, photograph()[1], size=128)) for prompt in ("", "dirt"))
    changed = (joined != mended).any(2)
    assert 0.03 < changed.mean() < 0.25
    assert not changed[16:-16, 16:-16].any()
    assert line_ratios(mended)[:, 0].max() <= MOST


def test_a_photograph_is_mended_and_estimated_on_metal(home, monkeypatch):
    random_models.install_small_marigold()
    shrink_views(monkeypatch)
    with simulated("mps") as gpu:
        result = make(ModelCache(), "dirt", photograph()[1], size=64, pbr=True)
    assert (gpu.card().peak > 10_000, seam(result) <= MOST) == (True, True)


def test_a_damaged_photograph_is_refused_before_a_model_loads(models, monkeypatch):
    monkeypatch.setattr(models, "get", lambda *_: pytest.fail("A model was loaded."))
    with pytest.raises(GessoError, match=r"photo\.png is damaged"):
        make(models, "brick", photograph()[1][:2000])


@pytest.mark.parametrize(("scale", "invert"), [(1, False), (4, True)])
def test_the_normals_are_the_slopes_of_the_height_map_in_metres(scale, invert):
    line = torch.linspace(-1, 1, 128)
    spot = (0.3 + 0.3 * (-(line**2 + line[:, None] ** 2) * 30).exp()).expand(3, -1, -1)
    made = maps.derived(spot, MaterialOptions("-", scale=scale, relief=0.1, invert_height=invert))
    height, (x, y, z) = made["height"][0].flip(0), 2 * made["normal"].flip(1) - 1  # with rows along +v
    along_v, along_u = np.gradient(0.1 * height.numpy(), scale / 128)
    assert np.stack([-x / z, -y / z])[:, 1:-1, 1:-1] == pytest.approx(
        np.stack([along_u, along_v])[:, 1:-1, 1:-1], abs=1e-4
    )
    assert [bool(height[64, 64] > 0.5), bool(x[64, 72] > 0), bool(y[72, 64] > 0)] == [not invert] * 3
    assert (made["roughness"][0, 64, 64] < made["roughness"][0, 0, 0]) != invert
