from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.splats import tile_lists
from gesso_backend.rendering.splats.gaussians import Gaussians
from gesso_backend.rendering.splats.renderer import render
from tests.support.accelerator import simulated
from tests.support.splats import random_splats, reference_render

CAMERA = Camera(35, 20, 2.2, (0.1, -0.2))


def learnable(splats):
    return Gaussians(*(tensor.requires_grad_() for tensor in vars(Gaussians.from_numpy(splats, "cpu")).values()))


def assert_equals_the_reference(splats, size=37):
    gaussians, slopes = learnable(splats), torch.randn(size, size, 4, generator=torch.Generator().manual_seed(0))
    images = render(gaussians, CAMERA, size), reference_render(gaussians, CAMERA, size)
    assert images[1][..., 3].max() > 0.9
    assert (images[0] - images[1]).abs().max() < 1e-4
    ours, theirs = (torch.autograd.grad((image * slopes).sum(), [*vars(gaussians).values()]) for image in images)
    for own, expected in zip(ours, theirs, strict=True):
        assert (own - expected).abs().max() < 1e-4 * expected.abs().max()


@pytest.mark.parametrize("degree", range(4))
def test_values_and_gradients_equal_the_reference(degree):
    assert_equals_the_reference(random_splats(200, degree, seed=degree))


def test_so_they_do_for_opaque_splats_that_hide_others():
    splats = random_splats(200, size=0.7)
    assert_equals_the_reference(replace(splats, opacities=splats.opacities * 0 + 1))


def test_so_they_do_for_needles_and_specks():
    splats = random_splats(200, size=0.3)
    assert_equals_the_reference(
        replace(
            splats,
            scales=splats.scales * [[[20, 0.03, 0.03], [0.1] * 3, [1] * 3, [1, 1, 0]][i % 4] for i in range(200)],
        )
    )


@pytest.mark.parametrize("limits", [tile_lists._Limits(300, 64, 1.25), tile_lists._ON_GPU], ids=["small", "a GPU's"])
@pytest.mark.parametrize("size", [0.1, 0.7])
def test_so_they_do_in_other_blocks(limits, size, monkeypatch):
    monkeypatch.setattr(tile_lists, "_ON_CPU", limits)
    assert_equals_the_reference(random_splats(200, 1, size=size))


def test_nothing_in_view_is_an_empty_picture():
    gaussians = learnable(random_splats(5).scale_translate(1, 100))
    image = render(gaussians, Camera(0, 0), 8)
    image.sum().backward()
    assert not image.any()
    assert not gaussians.means.grad.any()


def test_a_gpu_is_waited_for_equally_seldom_however_deep_the_splats_lie():
    waits = []
    for count in (20, 3000):
        with simulated("cuda") as gpu:
            gaussians = Gaussians.from_numpy(random_splats(count), "cuda")
            gaussians.means.requires_grad_()
            gpu.waits.clear()
            render(gaussians, CAMERA, 32).sum().backward()
            waits.append(gpu.waits.total())
    assert waits == [5, 5]


class Largest(TorchDispatchMode):
    elements = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        self.elements = max(self.elements, result.numel() if torch.is_tensor(result) else 0)
        return result


def test_memory_is_bounded_where_every_splat_covers_the_picture(monkeypatch):
    monkeypatch.setattr(tile_lists, "_ON_CPU", replace(tile_lists._ON_CPU, pairs=2**14))
    splats = random_splats(1000, size=20)
    gaussians, kept = learnable(replace(splats, opacities=splats.opacities * 0 + 0.01)), []
    with Largest() as largest, torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x) or x, lambda x: x):
        render(gaussians, CAMERA, 64).sum().backward()
    assert max(largest.elements, sum(map(torch.numel, kept))) < len(splats) * 64**2 / 10
    assert gaussians.opacities.grad.any()
