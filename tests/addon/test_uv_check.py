import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gesso.scene.uv_check import Problem, find_problem, overlap_share
from tests.support import shapes


def grid(rows=7, columns=5):
    return shapes.patch(lambda u, v: (u, v, 0), rows, columns).uvs


def problem(uvs):
    return find_problem(np.asarray(uvs, np.float32), np.ones(len(uvs)), len(uvs))


@given(st.integers(1, 60), st.integers(1, 60), st.floats(0, 7), st.floats(-5, 5), st.floats(0.1, 0.7))
def test_a_sound_island_passes_however_it_lies(rows, columns, angle, shift, scale):
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    uvs = (grid(rows, columns) @ turn * scale + shift).astype(np.float32)
    assert overlap_share(uvs) < 2e-3
    assert problem(uvs) is None


@given(st.floats(0, 0.4), st.integers(-3, 3))
def test_overlap_is_the_share_that_two_squares_have_in_common(gap, tiles):
    square = grid() * np.float32(0.4)
    uvs = np.concatenate([square, square + np.float32([gap + tiles, 0])])
    assert overlap_share(uvs) == pytest.approx(1 - gap / 0.4, abs=0.01)


@pytest.mark.parametrize(
    ("uvs", "expected"),
    [
        (grid(), None),
        (grid() * 0, Problem.COLLAPSED),
        (grid() * 0.01, Problem.COLLAPSED),
        (grid() * 3, Problem.TILING),
        (grid() * 1e30, Problem.TILING),
        (abs(grid(4, 4) * 2 - 1), Problem.OVERLAPPING),
        (grid() * np.nan, Problem.MISSING),
    ],
)
def test_each_problem_is_named(uvs, expected):
    assert problem(uvs) == expected
