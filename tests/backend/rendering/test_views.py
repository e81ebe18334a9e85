from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gesso_backend.core.errors import GessoError
from gesso_backend.geometry.device_mesh import Frame
from gesso_backend.images.colour import to_linear, to_srgb
from gesso_backend.rendering.atlas import Atlas, islands
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.view import View
from tests.support import rooms, shapes

cameras = st.builds(Camera, st.floats(0, 360), st.floats(-90, 90))
BALL = shapes.surface(shapes.ball())


def texel_positions(mesh, size=16):
    surface = shapes.surface(mesh)
    ((texels, points),) = Atlas(surface, 0, size, torch.zeros_like(surface.areas)).batches()
    return (
        torch.full((size * size, 3), torch.nan).index_put_((texels.cpu(),), points.positions.cpu()).view(size, size, 3)
    )


def test_the_front_camera_has_x_to_the_right_z_up_and_y_away():
    assert Camera(0, 0, width=2).project(torch.eye(3), 10).tolist() == [[10, 5, 0], [5, 5, 5], [5, 0, 0]]


@given(cameras)
def test_no_camera_mirrors_and_every_frame_holds_the_surface(camera):
    right, up, forward = camera.axes(torch.device("cpu"))
    assert torch.allclose(torch.linalg.cross(right, up), -forward, atol=1e-6)
    positions = torch.rand(50, 3, generator=torch.Generator().manual_seed(0)) * torch.tensor([3, 1, 0.2]) + 4
    assert (camera.framing(positions).project(positions, 100)[:, :2] - 50).abs().max() == pytest.approx(45, abs=0.01)


@given(cameras)
def test_a_view_sees_the_near_half_of_a_ball_and_never_the_far(camera):
    points = BALL.points(*BALL.sample_by_area(2000))
    facing = points.normals @ -camera.axes(BALL.device)[2]
    seen = torch.zeros_like(facing, dtype=torch.bool)
    seen[View(BALL, camera.framing(BALL.positions), 128).project_visible(points).index] = True
    assert seen[facing > 0.35].all()
    assert not seen[facing < -0.25].any()  # nearer the outline, the two halves are under a pixel apart


def test_a_layer_half_a_pixel_beneath_another_is_hidden():
    surface = shapes.surface(shapes.join(shapes.wall(), shapes.wall(y=0.5 * 2 / 64)))
    triangles, weights = surface.sample_by_area(1000)
    index = View(surface, Camera(0, 0), 64).project_visible(surface.points(triangles, weights)).index
    assert index.tolist() == (triangles < 2).nonzero()[:, 0].tolist()


def test_depth_maps_are_bright_near_grey_far_and_black_behind():
    depth = View(BALL, Camera(0, 0, width=2.4), 64).depth_map()
    assert depth[32, 32] > 0.99
    assert depth[0, 0] == 0
    assert depth[depth > 0].min().item() == pytest.approx(0.2)


ROOM = shapes.surface(rooms.room()[0])
eyes = st.tuples(st.floats(-0.95, 0.95), st.floats(-0.7, -0.1), st.floats(-0.35, 0.35))


@given(cameras, eyes, st.floats(0.2, 4), st.floats(-180, 180))
def test_a_camera_in_a_closed_room_sees_no_crack_and_each_pixel_projects_back_to_itself(camera, eye, width, roll):
    view = View(ROOM, replace(camera, eye=eye, width=width, roll=roll), 32)
    mask, points = view.points()
    assert mask.all()
    centres = torch.cartesian_prod(torch.arange(32), torch.arange(32)).flip(1) + 0.5
    assert (view.camera.project(points.positions, 32)[:, :2].cpu() - centres).abs().max() < 0.05


@given(cameras, st.none() | eyes)
def test_a_planned_camera_is_the_same_after_a_trip_through_the_scene(camera, eye):
    camera, frame = replace(camera, eye=eye, centre=(0, 0) if eye else (0.2, -0.3)), Frame(np.array([3, -2, 1]), 4.0)
    positions, again = ROOM.sample_points(200).positions, Camera.from_scene(camera.to_scene("", frame), frame)
    positions = positions[camera.distances(positions) > 0.2]
    assert torch.allclose(again.project(positions, 64), camera.project(positions, 64), atol=0.02)


def test_the_depth_of_a_room_is_the_reciprocal_of_the_distance_over_the_whole_range():
    view = View(ROOM, Camera(20, 10, 1.5, eye=(0, -0.5, 0)), 64)
    disparity = 1 / view.camera.distances(view.points()[1].positions)
    expected = (disparity - disparity.min()) / (disparity.max() - disparity.min())
    assert torch.allclose(view.depth_map().flatten(), expected, atol=1e-3)


def test_scattered_points_follow_area():
    surface = shapes.surface(shapes.join(shapes.wall(half=1), shapes.wall(y=1, half=0.5)))
    triangles, weights = surface.sample_by_area(1000)
    assert (triangles < 2).sum() == 800
    assert (weights >= 0).all()
    assert weights.mean(0).tolist() == pytest.approx([1 / 3] * 3, abs=0.01)


def test_a_mesh_of_no_area_is_refused():
    with pytest.raises(GessoError, match="no area"):
        shapes.surface(shapes.soup(np.ones((2, 3, 3))))


def test_row_0_of_an_atlas_is_v_0():
    assert texel_positions(shapes.wall())[0, -1].tolist() == pytest.approx([15 / 16, 0, -15 / 16])


@given(st.integers(-40, 40), st.integers(-40, 40))
def test_uvs_wrap(across, up):
    wall = shapes.wall()
    shifted = texel_positions(replace(wall, uvs=wall.uvs + np.float32([across / 16, up / 16])))
    assert torch.allclose(shifted, texel_positions(wall).roll((up, across), (0, 1)), atol=1e-5)


def test_an_island_smaller_than_a_texel_gets_one():
    wall = shapes.wall()
    covered = texel_positions(replace(wall, uvs=wall.uvs * 0.001 + 0.51))[..., 0].isfinite()
    assert covered.nonzero().tolist() == [[8, 8]]


def test_mirrored_halves_are_separate_islands():
    folded = shapes.patch(lambda u, v: (u, 0, v), 1, 2)
    uvs = folded.uvs.copy()
    uvs[..., 0] = abs(uvs[..., 0] - 0.5)
    a, b, c, d = islands(shapes.surface(replace(folded, uvs=uvs))).tolist()
    assert a == b != c == d


def test_every_srgb_byte_survives_linear_light():
    levels = torch.arange(256.0)
    assert torch.equal((to_srgb(to_linear(levels / 255)) * 255).round(), levels)
    assert to_linear(torch.tensor(128 / 255)) == pytest.approx(0.2159, abs=1e-4)
