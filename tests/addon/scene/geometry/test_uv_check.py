import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gesso.scene.geometry.uv_check import UvProblem, find_problem, overlap_share, tile_numbers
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
        (grid() * 0, UvProblem.COLLAPSED),
        (grid() * 0.01, UvProblem.COLLAPSED),
        (grid() * 3, UvProblem.TILING),
        (grid() * 1e30, UvProblem.TILING),
        (abs(grid(4, 4) * 2 - 1), UvProblem.STACKED),
        (np.r_[grid() * 0.9, grid() * 0.9 + 0.07], UvProblem.OVERLAPPING),
        (np.r_[grid(4, 4), grid(8, 8)], UvProblem.OVERLAPPING),
        (grid() * np.nan, UvProblem.MISSING),
    ],
)
def test_each_problem_is_named(uvs, expected):
    assert problem(uvs) == expected


@settings(max_examples=25)
@given(st.integers(1, 30), st.integers(1, 30), st.integers(2, 6), st.booleans(), st.integers(-2, 2))
def test_copies_are_stacked_however_they_are_mirrored_split_or_moved(rows, columns, copies, mirrored, tiles):
    island = grid(rows, columns)
    copy = island * np.float32([-1, 1]) + np.float32([1, 0]) if mirrored else island  # whose quads split the other way
    assert problem(np.concatenate([0.8 * island, *[0.8 * copy + tiles] * (copies - 1)])) == UvProblem.STACKED


@given(st.integers(0, 9), st.integers(0, 99), st.integers(1, 9))
def test_a_tile_has_its_number_up_to_its_very_border(u, v, rows):
    assert set(tile_numbers(grid(rows) + np.float32([u, v]))) == {1001 + u + 10 * v}
    assert not tile_numbers(grid(1, 1) + np.float32([u + 0.5, v])).any()
    assert not tile_numbers(grid(rows) - np.float32([0, v + 1])).any()
