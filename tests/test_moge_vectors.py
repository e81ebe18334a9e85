"""Our MoGe-2 against upstream's outputs, on weights made from each tensor's name."""

import math
from pathlib import Path

import torch

from gesso_backend.features.relief.scene import unprojected
from gesso_backend.models.moge import checkpoints
from gesso_backend.models.moge.camera_fit import fit_camera
from gesso_backend.models.moge.network import PointMap, patch_grid
from tests.support import random_moge
from tests.support.vectors import for_each_case, read_case

NETWORK, CAMERA, GEOMETRY = 2e-4, 1e-4, 5e-4


def assert_near(ours, theirs, tolerance):
    """Infinities must be in the same places."""
    ours = torch.as_tensor(ours).float().squeeze()
    torch.testing.assert_close(ours, theirs.float().squeeze(), atol=tolerance, rtol=0)


def slopes_and_log_z(points):
    return torch.cat([points[..., :2] / points[..., 2:], points[..., 2:].log()], -1)


def check_network(case, data, monkeypatch):
    backbone, args, some = case["backbone"], case["args"], (slice(None, None, case["stride"]),) * 2
    monkeypatch.setattr(checkpoints, "load_file", lambda _: random_moge.tensors(backbone, args))
    network = checkpoints.load(Path(), torch.float32, backbone["heads"], args["encoder"]["intermediate_layers"])
    image = data["image"].permute(2, 0, 1) / 255
    grid = patch_grid(image.shape[2] / image.shape[1], case["num_tokens"])
    assert list(grid) == case["patches"]
    features, class_token = network.encoder(image[None], *grid)
    assert_near(features.flatten()[:: case["feature_stride"]], data["features"], NETWORK)
    assert_near(class_token, data["class_token"], NETWORK)
    raw = network(image, case["num_tokens"])
    assert_near(slopes_and_log_z(raw.points[some]), slopes_and_log_z(data["points"]), NETWORK)
    assert_near(raw.normals[some], data["normal"], NETWORK)
    assert_near(raw.mask[some], data["mask"], NETWORK)
    assert_near(raw.scale, data["metric_scale"], NETWORK)


def check_geometry(case, data, _):
    maps = (data[f"raw_{name}"] for name in ("points", "normal", "mask"))
    fit = fit_camera(PointMap(*maps, data["metric_scale"].squeeze()), case["fov_x"])
    (height, width), some = fit.depth.shape, (slice(None, None, case["stride"]),) * 2
    fx, valid = 0.5 / math.tan(math.radians(fit.fov) / 2), fit.depth.isfinite()
    assert_near(fit.focal, data["focal"], CAMERA)
    assert_near(fit.shift, data["shift"], CAMERA)
    assert_near([[fx, 0, 0.5], [0, fx * width / height, 0.5], [0, 0, 1]], data["intrinsics"], CAMERA)
    assert torch.equal(valid, data["mask"].bool())
    assert_near(fit.depth[some], data["depth"], GEOMETRY)
    assert_near(fit.normals[some], data["normal"], GEOMETRY)
    u, v = torch.meshgrid((torch.arange(width) + 0.5) / width, 1 - (torch.arange(height) + 0.5) / height, indexing="xy")
    points = unprojected(torch.stack([u, v], 2).numpy(), fit.depth.where(valid, 1).numpy(), fit.fov, width / height)
    in_opencv = torch.from_numpy(points * (1, -1, -1)).where(valid[..., None], math.inf)
    assert_near(in_opencv[some], data["points"], GEOMETRY)


CHECKS = {"network": check_network, "geometry": check_geometry}


@for_each_case("MOGE_VECTORS")
@torch.no_grad()
def test_a_case_matches_upstream(path, monkeypatch):
    case, data = read_case(path)
    CHECKS[case["name"]](case, data, monkeypatch)
