"""Rims, halos and shadows in a picture stay off the mesh, and the object's own colours stay on it."""

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from gesso_backend.features.mesh.generate import _cutout
from gesso_backend.features.mesh.projection import PictureProjection
from gesso_backend.images.foreground import find_foreground
from tests.support import shapes
from tests.support.generated_shapes import as_shape

RED = np.array([0.8, 0.15, 0.1])
Y, X = np.mgrid[1:-1:400j, -1:1:400j]
JUG = (np.hypot(X, 1.1 * Y) < 0.55) | ((np.abs(X) < 0.12) & (Y > 0) & (Y < 0.7))
DROP, CONTACT = np.roll(JUG, (16, 16), (0, 1)), np.hypot(X / 0.7, (Y + 0.5) / 0.12) < 1


def blurred(mask, sigma):
    return ndimage.gaussian_filter(mask.astype(float), sigma)[..., None]


MATTE = blurred(JUG, 0.6)


def picture(rgb, alpha=1):
    rgba = np.dstack([np.broadcast_to(rgb, (400, 400, 3)), np.broadcast_to(alpha, (400, 400, 1))])
    return Image.fromarray((255 * rgba).round().clip(0, 255).astype(np.uint8))


def over(background, colour=RED):
    return picture(colour * MATTE + background * (1 - MATTE))


def rimmed(sigma, background):
    return picture(RED * blurred(JUG, sigma) ** 2 + background * (1 - blurred(JUG, sigma)))


def with_see_through_shadow():
    alpha = MATTE + (1 - MATTE) * 0.7 * blurred(DROP, 3)
    return picture(RED * MATTE / alpha.clip(1e-6), alpha)


PICTURES = {
    "dark rim": lambda: rimmed(2, 0.5),
    "wide dark rim": lambda: rimmed(6, 0.5),
    "light rim": lambda: rimmed(4, 1),
    "light rim under alpha": lambda: picture(1 + (RED - 1) * blurred(JUG, 4) ** 3, blurred(JUG, 4)),
    "matte line": lambda: over(1 - blurred(ndimage.binary_dilation(JUG, iterations=4), 0.6)),
    "halo": lambda: over(0.1 + 1.6 * blurred(JUG, 14)),
    "coloured glow": lambda: over(0.1 + np.array([0, 1.6, 1.6]) * blurred(JUG, 6)),
    "drop shadow": lambda: over(1 - 0.6 * blurred(DROP, 5)),
    "contact shadow": lambda: over(np.array([0.6, 0.7, 0.9]) * (1 - 0.8 * blurred(CONTACT, 4))),
    "see-through shadow": with_see_through_shadow,
}


def subject(image):
    return find_foreground(image, "jug", "auto", pytest.fail)


def on_a_ball(image):
    """Points, and their colours. A ball's outline does not match the jug's, as a shape generator's never quite does."""
    surface = as_shape(shapes.ball()).surface()
    points = surface.points(*surface.sample_by_area(3000))
    return points.positions.numpy(), PictureProjection(surface, _cutout([subject(image)])).at(points)[:, :3].numpy()


@pytest.mark.parametrize("name", PICTURES)
def test_a_red_object_gives_a_red_mesh(name):
    colours = on_a_ball(PICTURES[name]())[1]
    assert (np.abs(colours - RED).max(1) > 0.1).mean() < 0.01


@pytest.mark.parametrize("name", ["halo", "drop shadow", "contact shadow"])
def test_a_soft_shadow_or_halo_is_no_part_of_the_outline(name):
    solid = np.array(subject(PICTURES[name]()).cutout)[..., 3] > 128
    assert (solid != JUG).sum() < 0.04 * JUG.sum()


@pytest.mark.parametrize("sigma", [0.5, 3])
@pytest.mark.parametrize("grey", [0.3, 0.88])
def test_a_grey_part_is_no_shadow_however_pale_or_blurred(sigma, grey):
    matte, colour = blurred(JUG, sigma), np.where(Y[..., None] < -0.25, grey, RED)
    solid = np.array(subject(picture(colour * matte + 1 - matte)).cutout)[..., 3] > 128
    assert solid[JUG].mean() > 0.99


def test_a_wide_border_of_the_objects_own_stays():
    inner = ndimage.binary_erosion(JUG, iterations=25)[..., None]
    points, colours = on_a_ball(over(1, np.where(inner, RED, (0.1, 0.1, 0.8))))
    facing = np.abs(points @ np.linalg.svd(points[colours[:, 0] > 0.5], full_matrices=False)[2][0])
    assert (colours[facing < 0.3, 2] > 0.5).mean() > 0.9
