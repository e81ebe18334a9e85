"""Our TRELLIS.2 against upstream's outputs, on weights made from each tensor's name."""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial

import pytest
import torch
from PIL import Image
from transformers import DINOv3ViTConfig, DINOv3ViTModel

from gesso_backend.geometry.tri_mesh import TorchTriMesh
from gesso_backend.models.trellis.sampler import FlowCondition
from gesso_backend.models.trellis.sparse import Voxels
from gesso_backend.models.trellis.v2 import conditioning
from gesso_backend.models.trellis.v2.dual_grid import VoxelMaterial, extract_mesh
from gesso_backend.models.trellis.v2.stages import Stages, cascade_cells, published_sampling
from gesso_backend.models.trellis.v2.voxeliser import SPAN, voxelise
from tests.support.trellis_cases import EXACT, assert_flow_matches, assert_near, canonical, fill, filled
from tests.support.vectors import for_each_case, read_case


def check_flow(case, data):
    flow = partial(filled(case), cells=data.get("coords"), shape=data.get("shape"))
    sampler = case.get("sampler")
    assert_flow_matches(flow, data, sampler and published_sampling({"params": sampler, "args": sampler}))


def numbered(data, name):
    return [data[key] for key in sorted(data) if key.startswith(name)]


def assert_same_mesh(mesh, data):
    assert_near(mesh.positions, data["vertices"], EXACT)
    assert canonical(mesh.triangles) == canonical(data["faces"])


def check_decoder(case, data):
    outputs, voxels, subdivisions = filled(case)(data["x"], Voxels(data["coords"]), numbered(data, "keep_"))
    for ours, theirs in zip(subdivisions, numbered(data, ("subdiv_", "keep_")), strict=True):
        assert_near(ours, theirs)
    assert torch.equal(voxels, data["out_coords"])
    assert_near(outputs, data["out"])
    if "faces" in data:
        assert_same_mesh(extract_mesh(outputs, voxels, case["args"]["resolution"]), data)


def check_encoder(case, data):
    latents, cells = filled(case)(data["offsets"], data["flags"], Voxels(data["coords"]))
    assert torch.equal(cells.coordinates, data["out_coords"])
    assert_near(latents, data["out"])


def check_cascade(case, data):
    assert case["runs"]
    coarse = case["args"]["lr_resolution"]
    for number, run in enumerate(case["runs"]):
        cells, resolution = cascade_cells(data["coords"], coarse, run["resolution"], run["max_num_tokens"])
        assert resolution == run["out_resolution"]
        assert torch.equal(cells, data[f"out_coords_{number}"])


def check_mesher(case, data):
    assert_same_mesh(extract_mesh(data["x"], data["coords"], case["args"]["resolution"]), data)


def check_voxeliser(case, data):
    grid = voxelise(TorchTriMesh(data["vertices"], data["faces"]), case["args"]["resolution"])
    assert torch.equal(grid.voxels, data["out_coords"])
    assert torch.equal(grid.flags, data["flags"])
    errors = (grid.vertices - data["offsets"]).abs().amax(1)
    assert errors.max() <= 1e-2
    assert (errors <= 1e-3).float().mean() >= 0.99


def check_attributes(case, data):
    sampled = VoxelMaterial(data["values"], data["coords"], case["args"]["resolution"]).trilinear(data["points"])[0]
    assert_near(sampled, data["out"], 1e-4)


def check_preprocess(case, data):
    enlarged = data["image"].repeat_interleave(case["enlarge"], 0).repeat_interleave(case["enlarge"], 1)
    square = conditioning.on_black(Image.fromarray(enlarged.numpy()))
    assert list(square.size) == case["crop_size"]
    for size, stride, name in (
        (square.width, case["crop_stride"], "crop"),
        (case["args"]["size"], case["stride"], "out"),
    ):
        pixels = (conditioning.resized(square, size)[0] * 255).round().permute(1, 2, 0)
        assert_near(pixels[::stride, ::stride], data[name], 1)


def check_dino(case, data):
    dino = fill(DINOv3ViTModel(DINOv3ViTConfig(**case["args"])), without="model.")
    picture = conditioning.resized(Image.fromarray(data["image"].numpy()), case["size"])
    assert_near(conditioning.dinov3_tokens(dino, picture), data["out"])


def stages_of(case, data, *noises):
    """With the case's noise, in the order in which it must be asked for."""
    waiting = [data[name] for name in noises if name in data]

    def noise(sizes):
        assert waiting[0].shape == sizes
        return waiting.pop(0)

    tokens = {int(name.removeprefix("cond_")): each for name, each in data.items() if name.startswith("cond_")}
    conditions = {size: FlowCondition([each], torch.zeros_like(each[:, :1])) for size, each in tokens.items()}
    return Stages(case["args"], lambda role: nullcontext(filled(case["args"]["models"][role])), conditions, noise)


def check_structure_chain(case, data):
    stages, steps = stages_of(case, data, "noise"), []
    cells = replace(stages, on_step=steps.append).structure(case["resolution"])
    assert_near(steps[-1], data["latent"])
    assert torch.equal(cells, data["out_coords"])


def check_chain(case, data):
    stages = stages_of(case, data, "noise_shape_512", "noise_shape_1024", "noise_material")
    latents = stages.shape(data["coords"], int(case["pipeline_type"].removesuffix("_cascade")))
    assert latents.resolution == case["resolution"]
    assert torch.equal(latents.cells, data["latent_coords"])
    assert_near(latents.shape, data["shape_latent"], 1e-3)
    assert_near(material := stages.material(latents), data["material_latent"], 1e-3)
    (mesh, values, voxels), rows = stages.decoded(latents, material), slice(None, None, case["stride"])
    assert len(mesh.positions) == case["num_vertices"]
    assert len(mesh.triangles) == pytest.approx(case["num_faces"], rel=0.01)
    assert torch.equal(voxels[rows], data["out_coords"])
    assert_near(mesh.positions[rows], data["vertices"], EXACT)
    assert_near(values[rows], data["values"])


def check_texture_chain(case, data):
    stages, resolution = stages_of(case, data, "noise_material"), case["resolution"]
    low, high = data["vertices"].aminmax(dim=0)
    vertices, points = (
        (data[name] - (low + high) / 2) * (SPAN / (high - low).max()) for name in ("vertices", "points")
    )
    grid = voxelise(TorchTriMesh(vertices, data["faces"]), resolution)
    assert len(grid.voxels) == case["num_voxels"]
    latents = stages.encoded(grid, resolution)
    assert torch.equal(latents.cells, data["latent_coords"])
    assert_near(latents.shape, data["shape_latent"], 2e-2)
    assert_near(material := stages.material(latents), data["material_latent"], 2e-2)
    assert_near(
        VoxelMaterial(*stages.decoded_on(grid, latents, material), resolution).trilinear(points)[0], data["out"], 2e-3
    )


CHECKS = {
    "SparseStructureFlowModel": check_flow,
    "SLatFlowModel": check_flow,
    "FlexiDualGridVaeDecoder": check_decoder,
    "SparseUnetVaeDecoder": check_decoder,
    "FlexiDualGridVaeEncoder": check_encoder,
    "DINOv3ViTModel": check_dino,
    "cascade": check_cascade,
    "mesher": check_mesher,
    "voxeliser": check_voxeliser,
    "attributes": check_attributes,
    "preprocess": check_preprocess,
    "chain_structure": check_structure_chain,
    "chain": check_chain,
    "chain_texture": check_texture_chain,
}


@for_each_case("TRELLIS2_VECTORS")
@torch.no_grad()
def test_a_case_matches_upstream(path):
    case, data = read_case(path)
    CHECKS[case["name"]](case, data)
