from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from torch.nn.functional import smooth_l1_loss

from gesso_backend.core.data import ImageData, SurfaceAttribute
from gesso_backend.core.errors import GessoError
from gesso_backend.core.progress import Reporter
from gesso_backend.core.splats.cloud import joined
from gesso_backend.core.splats.floaters import floaters
from gesso_backend.core.splats.thinning import thinned
from gesso_backend.features.mesh.from_splats import fuse_depths
from gesso_backend.features.splats import fitting
from gesso_backend.features.splats.appearance import Appearance
from gesso_backend.features.splats.training_views import TrainingView
from gesso_backend.geometry.device_mesh import DeviceMesh
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.splats.gaussians import Gaussians
from gesso_backend.rendering.splats.renderer import render
from tests.support import shapes
from tests.support.generated_shapes import is_closed
from tests.support.splats import ball_of_splats, colours, covariances, random_splats

CAMERA = Camera(31, 17, 2.4)
SIGNS = st.lists(st.sampled_from([-1, 1]), min_size=3, max_size=3)


def affine(seed, scales):
    random, matrix = np.random.default_rng(seed), np.eye(4)
    first, second = Rotation.random(2, rng=random).as_matrix()
    matrix[:3] = np.c_[first * scales @ second, random.normal(size=3)]
    return matrix


def psnr(image, expected):
    return float(-10 * (image - expected).detach().square().mean().log10())


@given(st.integers(0, 999), st.lists(st.sampled_from([0, 0.3, 1, 2]), min_size=3, max_size=3), SIGNS)
def test_any_transform_moves_means_and_covariances(seed, scales, signs):
    splats, matrix = random_splats(5, 2, seed), affine(seed, np.multiply(scales, signs))
    moved, linear = splats.transformed(matrix), matrix[:3, :3]
    assert np.allclose(moved.means, splats.means @ linear.T + matrix[:3, 3], atol=1e-6)
    expected = linear @ covariances(splats.scales, splats.rotations) @ linear.T
    assert np.allclose(covariances(moved.scales, moved.rotations), expected, atol=1e-6)
    assert moved.finite_mask().all()


@given(st.integers(0, 999), st.integers(0, 3), SIGNS, st.sampled_from([(2, 2, 2), (1, 1.15, 1)]))
def test_colour_turns_with_the_object(seed, degree, signs, scales):
    splats, matrix = random_splats(5, degree, seed), affine(seed, np.multiply(scales, signs))
    direction = np.random.default_rng(seed).normal(size=3)
    seen = colours(splats.transformed(matrix).sh_coeffs, matrix[:3, :3] @ direction)
    assert np.allclose(seen, colours(splats.sh_coeffs, direction), atol=1e-5 if len({*scales}) == 1 else 0.12)


def test_floaters_go_and_a_captures_sparse_background_stays():
    ball, sky = ball_of_splats(60_000), ball_of_splats(4000).scale_translate(50, 0)
    clumps = [
        random_splats(40, seed=seed).scale_translate(0.03, place)
        for seed, place in enumerate([(2, 0, 0), (0, -1.5, 1)])
    ]
    found = floaters(joined([ball, sky, *clumps]))
    assert (found[:-80].sum(), found[-80:].sum()) == (0, 80)


@given(st.integers(1, 60), st.integers(1, 60), st.sampled_from([0, 1]), st.sampled_from([0, 1]))
def test_edits_take_any_splats(count, budget, spread, size):
    splats = random_splats(count, 1, budget)
    splats = replace(splats, means=splats.means * spread, scales=splats.scales * size)
    assert not floaters(splats).all()
    fewer = thinned(splats, budget)
    assert (len(fewer), fewer.degree, fewer.finite_mask().all()) == (min(count, budget), 1, True)


def test_merging_looks_better_than_dropping():
    ball = ball_of_splats(8000)
    dropped = ball[np.random.default_rng(0).permutation(8000)[:2000]]
    candidates = ball, thinned(ball, 2000), dropped, replace(dropped, scales=2 * dropped.scales)
    whole, merged, *others = (render(Gaussians.from_numpy(each, "cpu"), CAMERA, 96) for each in candidates)
    assert psnr(merged, whole) > 3 + max(psnr(other, whole) for other in others)


def chequered(alpha=False):
    mesh = shapes.ball()
    squares = np.indices((4, 4)).sum(0).repeat(16, 0).repeat(16, 1)[..., None] % 2 * np.full(3, 255)
    coat = SurfaceAttribute(
        np.ones_like(mesh.normals), mesh.positions[mesh.triangles][..., ::2] / 2.01 + 0.5, mesh.textures
    )
    pictures = [ImageData(squares.astype(np.uint8), srgb=True)]
    cut = replace(coat, corners=coat.corners[..., :1]) if alpha else None
    return Appearance(DeviceMesh.from_mesh(mesh, torch.device("cpu")), pictures, coat, cut)


def test_fitting_improves_a_new_view_fills_the_budget_and_repeats():
    appearance = chequered()
    start, fitted = (fitting.fit(appearance, 1500, steps, 0, Reporter()) for steps in (0, 60))
    before, after = (psnr(render(each, CAMERA, 96), appearance.picture(CAMERA, 96)) for each in (start, fitted))
    assert after > before + 3
    assert 1450 < len(fitted) <= len(start) == 1500
    assert torch.equal(*(fitting.fit(appearance, 300, 5, 1, Reporter()).means for _ in range(2)))


def test_leaving_hidden_splats_out_of_a_step_changes_neither_its_loss_nor_the_gradients_in_front():
    appearance = chequered()
    gaussians = fitting.seeded(appearance, 4000)
    means, behind = gaussians.means.requires_grad_(), gaussians.means @ CAMERA.axes("cpu")[2] > 0.5
    whole = smooth_l1_loss(render(gaussians, CAMERA, 96), appearance.picture(CAMERA, 96), reduction="sum", beta=0.05)
    loss = TrainingView(appearance, CAMERA, 96).loss(gaussians)
    assert loss.item() == pytest.approx(whole.item(), rel=0.01)
    ours, expected = (torch.autograd.grad(each, means)[0] for each in (loss, whole))
    assert (ours - expected)[~behind].norm() < 0.05 * expected.norm()
    assert ours[behind].any(1).float().mean() < 0.05 < expected[behind].any(1).float().mean()


def test_alpha_cuts_the_surface_out():
    appearance = chequered(alpha=True)
    assert 0.4 < appearance.picture(Camera(0, 0), 64)[..., 3].mean() / (np.pi / 4) < 0.6
    assert fitting.seeded(appearance, 500).colours([0, 1, 0]).min() > 0.45


def test_fusion_keeps_a_ball_and_a_sheet():
    ball, sheet = (
        ball_of_splats(1000).scale_translate(0.5, (0, 0, 0.6)),
        ball_of_splats(1000).scale_translate((1, 1, 0.001), 0),
    )
    shape = fuse_depths(
        joined([ball, sheet]).scale_translate(100, 7), torch.device("cpu"), Reporter(), []
    ).scale_translate(0.01, -0.07)
    points = shape.positions.numpy()
    on_ball, on_sheet = np.abs(np.linalg.norm(points - (0, 0, 0.6), axis=1) - 0.5) < 0.05, np.abs(points[:, 2]) < 0.05
    assert is_closed(shape.triangles)
    assert (on_ball | on_sheet).mean() > 0.95
    assert shape.area_vectors().norm(dim=1).sum() == pytest.approx(3 * np.pi, rel=0.3)
    assert np.allclose(shape.colours[points[:, 2] > 0.9], [0.8, 0.1, 0.1], atol=0.01)


def test_a_haze_has_no_surface():
    splats = random_splats(30, size=0.05)
    with pytest.raises(GessoError, match="too faint"):
        fuse_depths(replace(splats, opacities=splats.opacities / 10), torch.device("cpu"), Reporter(), [])


def test_thinning_is_the_same_where_numpys_integers_have_32_bits(monkeypatch):
    """As on Windows before numpy 2."""
    expected, arange = thinned(ball_of_splats(), 1000), np.arange
    splats = ball_of_splats()
    monkeypatch.setattr(np, "arange", lambda *limits, dtype=np.int32: arange(*limits, dtype=dtype))
    assert np.array_equal(thinned(splats, 1000).means, expected.means)
