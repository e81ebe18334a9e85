import numpy as np
from PIL import Image, ImageDraw

from gesso.scene.geometry import meshes, smart_uv
from tests.support.scenes import add


def test_a_lid_and_the_box_that_it_touches_share_no_texel():
    parts = [add(location=(0.5, 0, z), scale=(0.5, 1, half)) for z, half in ((0.5, 0.5), (1.125, 0.125))]
    positions = np.concatenate([meshes.positions(obj.data) + obj.location for obj in parts])
    corners = np.concatenate([meshes.corner_vertices(obj.data) + 8 * number for number, obj in enumerate(parts)])
    covered = np.zeros((256, 256))
    for face in smart_uv.unwrap_pieces(positions, np.zeros(16), corners, np.full(12, 4)).reshape(12, 4, 2):
        inner = 256 * (0.8 * face + 0.2 * face.mean(0))
        ImageDraw.Draw(picture := Image.new("1", (256, 256))).polygon(inner.ravel().tolist(), 1)
        covered += np.array(picture)
    assert covered.max() == 1
