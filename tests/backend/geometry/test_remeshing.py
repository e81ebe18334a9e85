import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from gesso_backend.geometry.connectivity import components
from gesso_backend.geometry.flexicubes import contour_grid
from gesso_backend.geometry.remeshing import coverage, remesh_watertight, surface_voxels
from tests.support import shapes
from tests.support.generated_shapes import as_shape, is_closed, volume


def pieces(shape):
    return int(components(shape.triangles.numpy(), "cpu").max()) + 1


@settings(max_examples=30)
@given(st.integers(0, 2**31), st.floats(0, 1.5))
def test_any_field_has_a_closed_contour_that_faces_outwards(seed, blur):
    field = gaussian_filter(np.random.default_rng(seed).normal(size=(7, 6, 5)), blur)
    shape = contour_grid(torch.tensor(field - np.median(field)).float())
    assert is_closed(shape.triangles)
    assert volume(shape.positions, shape.triangles) > 0


@settings(max_examples=20)
@given(st.integers(0, 2**31), st.integers(1, 30))
def test_any_heap_of_triangles_becomes_closed(seed, count):
    heap = as_shape(shapes.soup(np.random.default_rng(seed).normal(size=(count, 3, 3))))
    solid = remesh_watertight(heap, 24)
    assert is_closed(solid.triangles)
    assert volume(solid.positions, solid.triangles) > 0


def test_an_open_base_is_capped():
    dome = as_shape(shapes.lathe([1, 1, 0], [0, 1, 1]))
    solid = remesh_watertight(dome, 64)
    assert volume(solid.positions, solid.triangles) == pytest.approx(np.pi, rel=0.04)


@pytest.mark.parametrize(("mouth", "hollow"), [(0.025, False), (0.3, True)])
def test_a_pinhole_does_not_keep_an_inner_shell_but_a_mouth_does(mouth, hollow):
    jar = as_shape(shapes.lathe([0, 1, 1, mouth, mouth, 0.8, 0.8, 0], [-1, -1, 1, 1, 0.8, 0.8, -0.8, -0.8], rows=7))
    solid = remesh_watertight(jar, 96)
    assert volume(solid.positions, solid.triangles) == pytest.approx(np.pi * (2 - hollow * 1.04), rel=0.05)


def test_a_separate_part_of_some_size_is_no_floater():
    parts = shapes.ball(), shapes.moved(shapes.ball(0.3), 1.6, 0, 0), shapes.moved(shapes.ball(0.05), -1.3, 0, 0)
    assert pieces(remesh_watertight(as_shape(shapes.join(*parts)), 64)) == 2


def test_voxels_of_a_ball():
    ball = as_shape(shapes.ball(0.8)).scale_translate(1, torch.tensor([0.1, 0, 0]))
    centres = (surface_voxels(ball, 32).nonzero() + 0.5) / 16 - 1
    assert ((centres - torch.tensor([0.1, 0, 0])).norm(dim=1) - 0.8).abs().max() < 0.06
    assert float(coverage(ball, 32).mean()) * 8 == pytest.approx(volume(ball.positions, ball.triangles), rel=0.02)


def test_a_finely_meshed_blockout_is_filled():
    drum = (
        remesh_watertight(as_shape(shapes.lathe([0, 1, 1, 0], [0, 0, 0.7, 0.7], rows=3)), 96)
        .centred()
        .scale_translate(0.95, 0)
    )
    assert float(coverage(drum, 48).mean()) * 8 == pytest.approx(volume(drum.positions, drum.triangles), rel=0.03)
