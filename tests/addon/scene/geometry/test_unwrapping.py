import sys

import bpy
import numpy as np
import pytest
from scipy.spatial import KDTree

from gesso.scene.geometry import meshes, smart_uv
from gesso.scene.geometry.uv_check import overlap_share, uv_areas_of
from gesso.scene.geometry.uv_packing import repacked
from gesso_backend.geometry.device_mesh import doubled_uv_areas
from tests.support import scenes

SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)


def fans(sizes):
    starts = sizes.cumsum() - sizes
    return np.array([(a, a + i, a + i + 1) for a, size in zip(starts, sizes, strict=True) for i in range(1, size - 1)])


@pytest.mark.parametrize("margin", [1 / 400, 1 / 1000, 1 / 4000])
def test_islands_keep_their_shape_their_winding_and_their_margin(margin):
    random = np.random.default_rng(0)
    cells = np.stack(np.divmod(np.arange(100), 10), 1)[:, None]
    before = ((cells + 0.1 + random.uniform(0, 0.8, (100, 3, 2))) / 10).astype(np.float32)
    before = before[uv_areas_of(before) > 2e-4]
    sizes = np.full(len(before), 3)
    after = repacked(before.reshape(-1, 2), sizes, fans(sizes), margin).reshape(-1, 3, 2)

    growth = doubled_uv_areas(after) / doubled_uv_areas(before)
    assert growth.min() > 3
    assert growth.max() < 1.1 * growth.min()
    assert margin < after.min() < after.max() < 1 - margin
    assert overlap_share(after) == 0
    outlines = np.linspace(after, np.roll(after, 1, 1), 300).transpose(1, 0, 2, 3)
    pairs = KDTree(outlines.reshape(-1, 2)).query_pairs(2 * margin, output_type="ndarray") // 900
    assert (pairs[:, 0] == pairs[:, 1]).all()


def test_corners_that_are_only_in_triangles_of_no_area_stay_with_their_face():
    with_a_midpoint = np.insert(SQUARE, 1, [0.5, 0], 0) / 4
    bridge = np.array([[0.25, 0], [0.375, 0], [0.5, 0]], np.float32)  # from that face to the next
    uvs, sizes = np.concatenate([with_a_midpoint, bridge, SQUARE / 8 + np.float32([0.5, 0])]), np.array([5, 3, 4])
    after = repacked(uvs, sizes, fans(sizes), 1 / 400)
    assert after[1] == pytest.approx((after[0] + after[2]) / 2, abs=0.005)
    assert uv_areas_of(after[None, 5:8]) < 1e-6


def test_a_layout_with_no_area_is_left_as_it_is():
    assert not repacked(np.zeros((3, 2), np.float32), np.array([3]), np.array([[0, 1, 2]]), 1 / 400).any()


def fill_of(add):
    scenes.reset()
    add(calc_uvs=False)
    mesh = bpy.context.object.data
    uvs = smart_uv.unwrap(mesh)
    assert np.array_equal(uvs, meshes.uv_maps(mesh)[None])
    return uv_areas_of(uvs[meshes.triangle_corners(mesh)]).sum()


@pytest.mark.parametrize(("shape", "gain"), [("monkey", 1.15), ("cube", 1), ("plane", 1)])
def test_a_new_map_is_filled_at_least_as_well_as_by_blender_alone(shape, gain, monkeypatch):
    add = getattr(bpy.ops.mesh, f"primitive_{shape}_add")
    nested = fill_of(add)
    monkeypatch.setitem(sys.modules, "xatlas", None)
    assert nested >= gain * fill_of(add) > 0.3
