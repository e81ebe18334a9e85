"""Meshes from made-up depth, and MoGe-2's jobs on small weights."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage

from gesso_backend.core.data import InputImage
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.features.relief import plaque, scene
from gesso_backend.features.relief.spec import ReliefOptions, ReliefRequest
from gesso_backend.geometry.connectivity import components
from gesso_backend.images.image_files import as_png
from gesso_backend.models.moge.network import PointMap
from gesso_backend.models.protocols import DepthEstimate
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.server.runner import JobRunner
from tests.support import random_moge
from tests.support.accelerator import Card, simulated
from tests.support.generated_shapes import is_closed, volume

OPTIONS = ReliefOptions(("a.png",), resolution_level=0, triangles=2000)
REQUEST = ReliefRequest(
    OPTIONS, InputImage("a.png", as_png(np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)))
)
ROWS, COLUMNS = np.indices((90, 130))
DISC = np.hypot(ROWS - 45, COLUMNS - 60) < 25


def scene_of(depth, **options):
    estimate = DepthEstimate(torch.from_numpy(depth).float(), torch.zeros(*depth.shape, 3), 60)
    return scene.build(estimate, depth.shape[1] / depth.shape[0], replace(OPTIONS, **options), Reporter())


def pieces(mesh):
    return len(components(mesh.triangles.astype(np.int64), torch.device("cpu")).unique())


def areas_in_the_picture(mesh):
    """Above 0 for those that face the camera."""
    first, second, third = mesh.uvs[mesh.triangles].astype(float).swapaxes(0, 1)
    return np.linalg.det(np.stack([second - first, third - first], 1)) / 2


@pytest.mark.parametrize("blur", [1, 3])
def test_a_disc_is_cut_from_its_wall_with_nothing_between_them(blur):
    mesh, _ = scene_of(ndimage.uniform_filter(np.where(DISC, 2.0, 5.0), blur), triangles=20_000)
    assert pieces(mesh) == 2
    assert np.abs(mesh.positions[:, 1:2] / (2, 5) - 1).min(1).max() < 0.05
    assert areas_in_the_picture(mesh).sum() == pytest.approx(1)
    assert pieces(scene_of(np.where(DISC, 2.0, 5.0), edge_threshold=10)[0]) == 1


def test_the_ground_is_not_cut_on_its_way_to_the_horizon():
    rows = np.indices((128, 128))[0] - 63.5
    mesh, _ = scene_of(np.where(rows > 2, 100 / rows, np.inf), triangles=20_000)
    assert pieces(mesh) == 1
    assert mesh.positions[:, 2] == pytest.approx(-100 / 64 * math.tan(math.radians(30)), rel=1e-3)


@pytest.mark.parametrize("shape", [(8, 8), (9, 140), (131, 97)])
@pytest.mark.parametrize("triangles", [500, 5000])
def test_noise_stays_within_the_budget_and_has_no_gaps(shape, triangles):
    depth = np.random.default_rng(0).uniform(1, 9, shape)
    mesh, _ = scene_of(depth, triangles=triangles)
    assert len(mesh.triangles) <= triangles
    assert areas_in_the_picture(mesh).min() > 0
    assert areas_in_the_picture(mesh).sum() == pytest.approx(1)
    assert mesh.positions[:, 1].min() > 0.4
    solid = plaque.build(depth, shape[1] / shape[0], replace(OPTIONS, triangles=triangles))
    assert len(solid.triangles) <= triangles
    assert is_closed(solid.triangles)


def test_a_flat_picture_makes_a_slab():
    solid = plaque.build(np.full((40, 60), 3.0), 1.5, OPTIONS)
    assert volume(solid.positions, solid.triangles) == pytest.approx(0.3 * 0.03 * 0.2, rel=1e-4)


def test_compression_gives_detail_more_of_a_plaques_depth():
    def ripple(compression):
        depth = np.where(DISC, 2 + 0.02 * np.sin(COLUMNS / 2), 8)
        solid = plaque.build(depth, 13 / 9, replace(OPTIONS, compression=compression, triangles=20_000))
        middle = np.hypot(*((solid.uvs - (60 / 130, 0.5)) * (130, 90)).T) < 8
        return np.ptp(solid.positions[:-1][middle[:-1], 1])

    assert ripple(0.5) > 3 * ripple(0) > 0


@pytest.mark.usefixtures("home")
class TestWithMoge:
    @pytest.mark.parametrize("kind", ["cuda", "mps"])
    def test_a_gpu_gives_the_processors_scene(self, kind):
        random_moge.install()
        expected = JobRunner().run(REQUEST, Reporter()).mesh
        with simulated(kind) as gpu:
            found = JobRunner().run(REQUEST, Reporter()).mesh
        assert gpu.card().peak > 10**6
        assert found.camera.span == pytest.approx(expected.camera.span, rel=0.01)
        assert found.positions.mean(0) == pytest.approx(expected.positions.mean(0), abs=0.05)

    @pytest.mark.parametrize(
        ("card", "words"),
        [
            (Card(0.5), r"MoGe-2 needs 1\.0 GB, and does not fit this device"),
            (Card(2, held=1_998_000_000), r"MoGe-2 ran out of memory on .* 2 GB.* lower the resolution level"),
        ],
        ids=["small", "full"],
    )
    def test_a_device_that_is_too_small_or_too_full_says_so(self, card, words):
        random_moge.install()
        with simulated("cuda", card), pytest.raises(GessoError, match=words) as raised:
            JobRunner().run(replace(REQUEST, options=replace(OPTIONS, resolution_level=1)), Reporter())
        assert raised.value.code == Code.MEMORY

    def test_a_picture_that_is_all_sky_says_so(self):
        random_moge.install(mask_bias=-100)
        with pytest.raises(GessoError, match="MoGe-2 found no surface"):
            JobRunner().run(REQUEST, Reporter())

    def test_points_that_fit_no_lens_get_a_usual_one(self):
        random_moge.install()
        loaded = ModelCache(torch.device("cpu")).get(catalogue.model("moge2"))
        mirrored = torch.from_numpy(np.dstack([65 - COLUMNS, 45 - ROWS, 100 + 0 * ROWS]) / 100).float()
        loaded.networks[0] = lambda *_: PointMap(mirrored, mirrored, torch.ones(90, 130), torch.tensor(1.0))
        estimate = loaded.estimate_depth(torch.zeros(3, 90, 130), None, 0)
        assert (estimate.fov, estimate.fov_is_assumed) == (pytest.approx(60), True)
