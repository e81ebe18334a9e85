"""Our TRELLIS against upstream's outputs, on weights made from each tensor's name."""

from functools import partial

import pytest
import torch
from PIL import Image
from scipy.spatial import KDTree

from gesso_backend.images.foreground import crop_to_foreground
from gesso_backend.models.trellis.sampler import FlowSampling
from gesso_backend.models.trellis.slat_decoders import shape_from_cubes
from gesso_backend.models.trellis.sparse import Voxels
from tests.support.trellis_cases import EXACT, assert_flow_matches, assert_near, canonical, filled
from tests.support.vectors import for_each_case, read_case


def check_flow(case, data):
    flow = partial(filled(case), voxels=Voxels(data["coords"])) if "coords" in data else filled(case)
    assert_flow_matches(flow, data, "sampler" in case and FlowSampling(**case["sampler"]))


def check_structure_decoder(case, data):
    assert_near(filled(case)(data["x"]).flatten()[:: case["stride"]], data["out"])


def check_gaussian_decoder(case, data):
    decoder, voxels, rows = filled(case), Voxels(data["coords"]), slice(None, None, case["stride"])
    outputs = decoder(data["x"], voxels)
    splats = decoder.gaussians(outputs, voxels)
    assert_near(decoder.offset_perturbation, data["offset_perturbation"], EXACT)
    assert_near(outputs[rows], data["out"])
    assert_near(splats.means[rows], data["xyz"], EXACT)
    assert_near(splats.scales[rows], data["scale"], EXACT)
    assert_near(splats.sh_coeffs[rows, 0], data["f_dc"])
    assert_near(splats.rotations[rows], data["rotation"])
    assert_near(splats.opacities[rows, None], data["opacity"])


def matched(shape, data):
    """Our nearest vertex to each of theirs, and how far it is off in position or colour."""
    nearest = torch.from_numpy(KDTree(shape.positions).query(data["vertices"])[1])
    ours = torch.cat([shape.positions, shape.colours], 1)[nearest]
    return nearest, (ours - torch.cat([data["vertices"], data["colors"][:, :3]], 1)).abs().amax(1)


def check_mesh_decoder(case, data):
    decoder = filled(case)
    outputs, cubes = decoder(data["x"], Voxels(data["coords"]))
    assert_near(outputs[:: case["stride"]], data["out"])
    assert_near(cubes[:: case["stride"]], data["out_coords"], 0)
    shape = shape_from_cubes(outputs, cubes, decoder.cubes_across)
    assert len(shape.positions) == pytest.approx(case["num_vertices"], rel=0.01)
    assert len(shape.triangles) == pytest.approx(case["num_faces"], rel=0.01)
    assert (matched(shape, data)[1] <= 1e-4).float().mean() >= 0.99


def check_mesher(case, data):
    shape = shape_from_cubes(data["x"], data["coords"], case["args"]["resolution"])
    nearest, errors = matched(shape, data)
    assert len(shape.positions) == len(data["vertices"])
    assert errors.max() <= EXACT
    assert canonical(shape.triangles) == canonical(nearest[data["faces"].long()])


def check_preprocess(case, data):
    rows = slice(None, None, case["stride"])
    pixels = crop_to_foreground(Image.fromarray(data["image"].numpy()), case["args"].get("size", 518))
    assert_near((pixels[:3] * 255).permute(1, 2, 0)[rows, rows], data["out"], 1)


CHECKS = {
    "SparseStructureFlowModel": check_flow,
    "SLatFlowModel": check_flow,
    "SparseStructureDecoder": check_structure_decoder,
    "SLatGaussianDecoder": check_gaussian_decoder,
    "SLatMeshDecoder": check_mesh_decoder,
    "mesher": check_mesher,
    "preprocess": check_preprocess,
}


@for_each_case("TRELLIS_VECTORS")
@torch.no_grad()
def test_a_case_matches_upstream(path):
    case, data = read_case(path)
    CHECKS[case["name"]](case, data)
