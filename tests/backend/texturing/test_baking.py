from dataclasses import replace

import numpy as np
import pytest
import torch

from gesso_backend.images.colour import to_linear
from gesso_backend.rendering.atlas import Atlas
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.view import View
from gesso_backend.texturing.baking import bake, island_ranks
from gesso_backend.texturing.blended_views import BlendedViews, match_tones
from gesso_backend.texturing.blending import ProjectedView
from tests.support import shapes
from tests.support.oracle import flat


def baked(mesh, pictures, size=64, texture=0, prepare=list):
    """pictures: by azimuth, a function from a view to its sRGB image."""
    surface = shapes.surface(mesh)
    views = [View(surface, Camera(azimuth, 0), 128) for azimuth in pictures]
    projections = [
        ProjectedView.of(view, to_linear(draw(view))) for view, draw in zip(views, pictures.values(), strict=True)
    ]
    blended = BlendedViews(surface, prepare(projections))
    return bake(Atlas(surface, texture, size, island_ranks(surface, views)), lambda points: blended.colours(points)[0])


def letter_f(view):
    image = torch.zeros(3, 8, 8, device=view.mask.device)
    image[:, 1:7, 2] = image[:, 1, 2:6] = image[:, 3, 2:5] = 1
    return image.repeat_interleave(16, 1).repeat_interleave(16, 2)


def test_lettering_is_not_mirrored_even_on_a_sheet_seen_from_both_sides():
    texture = baked(shapes.wall(), {0: letter_f, 180: letter_f}, size=8)
    rows = ["".join("#" if value > 127 else "." for value in row) for row in texture[::-1, :, 0]]
    assert rows[1:7] == ["..####..", "..#.....", "..###...", "..#.....", "..#.....", "..#....."]


def test_equal_views_mix_in_linear_light():
    texture = baked(shapes.wall(), {-20: flat(1, 1, 1), 20: flat(0, 0, 0)})
    assert texture[32, 32].tolist() == pytest.approx([188] * 3, abs=1)


def test_detail_comes_from_the_best_view_and_tone_from_all():
    def stripes(view):
        return (0.5 + 0.1 * (torch.arange(128, device=view.mask.device) // 2 % 2))[:, None].expand(3, 128, 128)

    pictures = {0: stripes, 35: flat(0.8, 0.8, 0.8)}
    sharp, matched = (baked(shapes.wall(), pictures, 128, prepare=how)[32:96, 64, 0] for how in (list, match_tones))
    assert sharp.mean() == pytest.approx(140, abs=2)
    assert 160 < matched.mean() < 190
    assert np.ptp(matched) > 0.7 * np.ptp(sharp) > 15


def test_one_object_hides_another_which_takes_its_own_neighbours_colour():
    def picture(view):
        near = view.raster.triangles < 2
        return flat(1, 0, 0)(view).where(near, flat(0, 0, 1)(view))

    mesh = shapes.join(shapes.wall(y=-0.9, half=0.3), shapes.wall(y=0.9), own_textures=True)
    assert (baked(mesh, {0: picture}, texture=0) == [255, 0, 0]).all()
    assert (baked(mesh, {0: picture}, texture=1) == [0, 0, 255]).all()


def test_islands_are_padded_to_the_edge_of_the_texture():
    wall = shapes.wall()
    assert (baked(replace(wall, uvs=wall.uvs * 0.2 + 0.3), {0: flat(0, 1, 0)}) == [0, 255, 0]).all()


def test_of_stacked_islands_the_visible_one_gives_the_paint():
    texture = baked(shapes.join(shapes.wall(y=0.2, half=0.4), shapes.wall()), {0: letter_f})
    assert np.abs(texture.astype(int) - baked(shapes.wall(), {0: letter_f})).max() <= 1


def test_flipped_normals_are_painted_all_the_same():
    wall = shapes.wall()
    assert np.array_equal(baked(replace(wall, normals=-wall.normals), {0: letter_f}), baked(wall, {0: letter_f}))
