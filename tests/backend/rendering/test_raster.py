import subprocess
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gesso_backend.rendering import raster
from gesso_backend.rendering.raster import barycentrics, pixel_centres, rasterise
from gesso_backend.runtime.devices import best_device

SIZE = 24
seeds = st.integers(0, 2**31)


def plain_rasterise(corners):
    """Every triangle against every pixel, in float64. Also says which pixels are too near an edge or a tie to judge."""
    centres = torch.cat([pixel_centres(torch.arange(SIZE**2), SIZE), torch.ones(SIZE**2, 1)], 1).double()
    weights = centres @ torch.cat([corners[..., :2], torch.ones_like(corners[..., :1])], 2).double().inverse()
    depths = (weights * corners[:, None, :, 2]).sum(2).where(weights.amin(2) > 0, torch.inf)
    (depth, second), (nearest, _) = depths.topk(2, dim=0, largest=False)
    unsure = (weights.amin(2).abs() < 1e-4).any(0) | (second - depth < 1e-3)
    return nearest.where(depth.isfinite(), -1), depth, unsure


@given(seeds, st.sampled_from([37, 2**19]))
def test_equals_a_plain_rasteriser_whatever_the_batch(seed, batch):
    corners = torch.rand(12, 3, 3, generator=torch.Generator().manual_seed(seed)) * 40 - 8
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(raster, "BATCH", batch)
        ours = rasterise(corners.view(-1, 3).to(best_device()), torch.arange(36).view(-1, 3).to(best_device()), SIZE)
    nearest, depth, unsure = plain_rasterise(corners)
    assert torch.equal(ours.triangles.cpu().flatten()[~unsure], nearest[~unsure].int())
    assert torch.allclose(ours.depth.cpu().flatten()[~unsure], depth[~unsure].float(), atol=0.02)


@given(seeds, st.booleans())
def test_a_fan_covers_each_pixel_exactly_once(seed, on_centres):
    hub = torch.rand(1, 3, generator=torch.Generator().manual_seed(seed)) * SIZE
    rim = torch.tensor([[-3.5, -3.5, 0], [12.5, -3.5, 0], [28.5, -3.5, 0], [28.5, 28.5, 0], [-3.5, 28.5, 0]])
    vertices = torch.cat([rim, hub.floor() + 0.5 if on_centres else hub]).to(best_device())
    fan = torch.tensor([[index, (index + 1) % 5, 5] for index in range(5)], device=best_device())
    assert (sum(rasterise(vertices, triangle[None], SIZE).triangles + 1 for triangle in fan) == 1).all()


@given(seeds)
def test_barycentrics_recover_their_weights(seed):
    generator = torch.Generator().manual_seed(seed)
    corners = torch.tensor([[0.0, 0], [9, 1], [2, 8]]) + torch.rand(20, 3, 2, generator=generator)
    corners[::2] = corners[::2].flip(1)
    weights = torch.rand(20, 3, generator=generator).softmax(1)
    assert torch.allclose(barycentrics(corners, (corners * weights[..., None]).sum(1)), weights, atol=1e-5)


def test_triangles_of_no_area_draw_nothing():
    vertices = torch.tensor([[1.5, 1.5, 0], [5.5, 5.5, 0], [9.5, 9.5, 0]])
    assert (rasterise(vertices, torch.tensor([[0, 1, 2], [0, 0, 0]]), SIZE).triangles == -1).all()
    assert barycentrics(torch.zeros(1, 3, 2), torch.ones(1, 2)).sum() == pytest.approx(1)


MEASURE = """
import re, torch
from gesso_backend.rendering.raster import rasterise
def kilobytes(name): return int(re.search(name + r":\\s+(\\d+)", open("/proc/self/status").read())[1])
torch.manual_seed(0)
vertices = {vertices}
triangles = torch.arange(len(vertices)).view(-1, 3)
before = kilobytes("VmRSS")
covered = int((rasterise(vertices, triangles, 4096).triangles >= 0).sum(1, dtype=torch.int16).sum())
print(covered, (kilobytes("VmHWM") - before) / 1000)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("vertices", "least_covered"),
    [
        ("(torch.rand(10**6, 1, 3) * 4096 + torch.rand(10**6, 3, 3) * 4).view(-1, 3)", 10**6),
        ("torch.tensor([[-1e5, -1e5, 0], [1e5, -1e5, 0], [0, 1e5, 0]]).repeat(2, 1)", 4096**2),
    ],
    ids=["a million tiny triangles", "two huge ones"],
)
def test_memory_is_bounded(vertices, least_covered):
    output = subprocess.check_output([sys.executable, "-c", MEASURE.format(vertices=vertices)], text=True)
    covered, megabytes = map(float, output.split())
    print(f"{megabytes:.0f} MB")
    assert covered >= least_covered
    assert megabytes < 500  # of which the two buffers are 134
