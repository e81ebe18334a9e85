"""Thin things are shown thick enough to paint, and flipped faces are shaded on the side that is seen."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from gesso_backend.core.data import ImageData, SurfaceAttribute
from gesso_backend.features.splats.appearance import Appearance
from gesso_backend.geometry.connectivity import Topology
from gesso_backend.geometry.thickening import least_radius, thickened
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.cut_outs import cut_out
from gesso_backend.rendering.occlusion import AmbientOcclusion, turned_outwards
from gesso_backend.rendering.view import View
from tests.support import shapes
from tests.support.accelerator import simulated

RADIUS = least_radius(512)


def flipped(mesh, which):
    which = np.broadcast_to(which, len(mesh.triangles))[:, None]
    return replace(
        mesh,
        triangles=np.where(which, mesh.triangles[:, ::-1], mesh.triangles),
        normals=np.where(which[..., None], -mesh.normals[:, ::-1], mesh.normals),
    )


def turned(mesh, *degrees):
    matrix = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix().astype(np.float32)
    return replace(mesh, positions=mesh.positions @ matrix.T, normals=mesh.normals @ matrix.T)


def wire(half=1.0, radius=0.0005):
    return shapes.lathe([radius, radius], [-half, half], rows=2)


def ring(major, minor):
    angles = np.linspace(0, 2 * np.pi, 7)
    return shapes.lathe(major + minor * np.cos(angles), minor * np.sin(angles), rows=6)


THIN = {
    "wire": wire,
    "diagonal": lambda: turned(wire(), 35, 40, 0),
    "inside out": lambda: flipped(wire(), True),
    "half flipped": lambda: flipped(wire(), np.arange(128) % 3 == 0),
    "ribbon": lambda: shapes.patch(lambda u, v: (0.001 * u, 0, 2 * v), 3, 1),
    "hoop": lambda: turned(ring(1, 0.0005), 90, 0, 0),
    "chain": lambda: shapes.join(
        *(shapes.moved(turned(ring(0.006, 0.001), 90, 0, 90 * n), 0, 0, 0.01 * n) for n in range(200))
    ),
    "fence": lambda: shapes.join(*(shapes.moved(wire(0.3), x, 0, 0) for x in np.linspace(-1, 1, 15))),
}


def seen_share(surface):
    points = surface.points(*surface.sample_by_area(2000))
    seen = torch.zeros(len(points), dtype=torch.bool, device=surface.device)
    for azimuth, elevation in ((0, 10), (180, 10), (80, 30), (270, -30), (30, 70), (200, -70)):
        seen[
            View(surface, Camera(azimuth, elevation).framing(surface.positions), 128).project_visible(points).index
        ] = True
    return float(seen.float().mean())


@pytest.mark.parametrize("name", THIN)
def test_a_thin_thing_becomes_pixels_wide(name):
    mesh = THIN[name]()
    thick = thickened(mesh, thin := shapes.surface(mesh), RADIUS, close_ups=True)
    before, after = (View(each, Camera(0, 10).framing(each.positions), 128).mask.sum() for each in (thin, thick))
    assert (before < 150, after > 2 * 110) == (True, True)
    assert seen_share(thick) > (0.2 if name == "chain" else 0.8)  # whose links swell into each other


@pytest.mark.parametrize(
    "mesh",
    [
        shapes.ball(),
        shapes.wall(),
        shapes.cup(),
        shapes.join(shapes.wall(), shapes.moved(wire(), 0, -0.01, 0)),
        shapes.join(shapes.ball(), shapes.moved(shapes.ball(), 900, 0, 0)),
    ],
    ids=["ball", "sheet", "cup", "a string on a board", "far apart, for close-ups"],
)
def test_other_things_keep_their_shape(mesh):
    assert thickened(mesh, surface := shapes.surface(mesh), RADIUS, close_ups=True) is surface


def test_a_string_on_a_board_swells_if_it_has_a_prompt_of_its_own():
    mesh = shapes.join(shapes.wall(), shapes.moved(wire(), 0, -0.01, 0), own_textures=True)
    thick = thickened(mesh, thin := shapes.surface(mesh), RADIUS, True, mesh.textures)
    assert thick.areas[2:].sum() > 30 * thin.areas[2:].sum()
    assert thick.areas[:2].sum().item() == pytest.approx(4, abs=0.01)


@settings(max_examples=20)
@given(st.integers(0, 2**32 - 1), st.floats(0, 0.4))
def test_faces_that_are_wound_against_their_sheet_are_found(seed, share):
    mesh = shapes.patch(lambda u, v: (u, v, u * v), 12, 12)
    which = np.random.default_rng(seed).permutation(288) < 288 * share
    surface = shapes.surface(flipped(mesh, which))
    labels, found = Topology(surface.positions, surface.triangles.cpu().numpy()).patches(surface.areas.cpu().numpy())
    assert (np.ptp(labels), found.tolist()) == (0, which.tolist())


def ambient_visibility(mesh, among=None):
    sky = AmbientOcclusion(surface := shapes.surface(mesh), 24, 128, lambda: None)
    among = among if among is None else torch.tensor(among, device=surface.device)
    return (
        sky.ambient_visibility(turned_outwards(surface, sky).points(*surface.sample_by_area(1000, among))).cpu().numpy()
    )


@pytest.mark.parametrize("share", [0.02, 0.5, 0.9, 1])
@pytest.mark.parametrize("shape", [shapes.ball, shapes.cup])
def test_flipped_faces_have_the_occlusion_of_sound_ones(shape, share):
    mesh = shape()
    which = np.random.default_rng(0).random(len(mesh.triangles)) < share
    assert np.abs(ambient_visibility(flipped(mesh, which)) - ambient_visibility(mesh)).mean() < 0.04


def test_a_floor_stays_dark_under_a_crate_and_a_bowl_inside():
    floor = shapes.patch(lambda u, v: (4 * u - 2, 4 * v - 2, 0), 8, 8)
    mesh = shapes.join(floor, shapes.lathe([1, 1, 0], [0, 1, 1]))
    under = np.abs(mesh.positions[mesh.triangles]).max(axis=(1, 2)) <= 0.5
    assert ambient_visibility(mesh, under).max() < 0.05
    bowl = flipped(shapes.lathe([0, 1, 1], [0, 0, 1]), True)  # of no thickness, and meant to be seen from within
    assert ambient_visibility(bowl).mean() < 0.7


def test_splats_of_an_inside_out_mesh_are_lit_from_above():
    mesh = flipped(shapes.ball(), True)
    white = SurfaceAttribute(np.ones_like(mesh.normals), mesh.uvs, mesh.textures - 1)
    image = Appearance(shapes.surface(mesh), [], white, light=0.6).picture(Camera(0, 0), 32)
    assert image[4, 16, 0] > image[27, 16, 0] + 0.2


@pytest.mark.parametrize(("repeats", "share"), [(1, 0.25), (40, 1)])
def test_an_image_model_is_shown_a_cut_outs_wide_holes_and_not_its_fine_mesh(repeats, share):
    surface = shapes.surface(mesh := shapes.wall())
    bar = ImageData(np.tile(np.where(np.arange(256) < 56, 255, 0).astype(np.uint8)[:, None], (256, 1, 1)), srgb=False)
    alpha = SurfaceAttribute(np.ones((2, 3, 1), np.float32), mesh.uvs * repeats, mesh.textures)
    shown = cut_out(surface, alpha, [bar], 0.5, RADIUS)
    assert float(View(shown, Camera(0, 0), 128).mask.float().mean()) == pytest.approx(share, abs=0.02)


def test_light_passes_through_a_cut_out():
    mesh = shapes.join(shapes.ball(0.5), shapes.ball(), own_textures=True)
    half = ImageData(np.array([[[0], [255]]], np.uint8), srgb=False)
    alpha = SurfaceAttribute(np.ones_like(mesh.uvs[..., :1]), mesh.uvs, mesh.textures - 1)  # of the outer ball
    surface = cut_out(shapes.surface(mesh), alpha, [half], 0.5)
    inner = surface.points(*surface.sample_by_area(1000, surface.textures == 0))
    assert float(AmbientOcclusion(surface, 24, 128, lambda: None).ambient_visibility(inner).mean()) == pytest.approx(
        0.5, abs=0.05
    )


@pytest.mark.parametrize("kind", ["cuda", "mps"])
def test_all_of_it_keeps_to_the_device(kind):
    mesh = shapes.join(flipped(wire(), np.arange(128) % 3 == 0), shapes.moved(shapes.wall(half=0.3), 1, 0, 0))
    half = ImageData(np.array([[[0], [255]]], np.uint8), srgb=False)
    alpha = SurfaceAttribute(np.ones_like(mesh.uvs[..., :1]), mesh.uvs, mesh.textures)
    with simulated(kind):
        surface = cut_out(thickened(mesh, shapes.surface(mesh), RADIUS, close_ups=True), alpha, [half], 0.5)
        white = SurfaceAttribute(np.ones_like(mesh.normals), mesh.uvs, mesh.textures - 1)
        image = Appearance(surface, [half], white, alpha, light=0.6).picture(Camera(0, 0), 32)
        assert (image.device.type, bool(image.any())) == (kind, True)
