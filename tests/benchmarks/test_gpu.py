"""`python -m benchmarks.gpu`, with its backend on a simulated CUDA card."""

import json
import os
import subprocess
import sys
import time
from contextlib import nullcontext

import pytest
import torch

from benchmarks.gpu import requests, running, trellis2, weights
from gesso_backend.core.registry import catalogue
from gesso_backend.models.stable_diffusion.single_file import empty_network
from gesso_backend.models.trellis import checkpoints
from gesso_backend.models.trellis.sampler import FlowCondition, FlowSampling, sample
from gesso_backend.models.trellis.v2.stages import Stages
from tests.support import ROOT, jobs, random_shape_generators, random_trellis2
from tests.support.launcher import write_launcher
from tests.support.trellis_cases import filled

WITHOUT_BPY = "import runpy, sys; sys.modules['bpy'] = None; runpy.run_module('benchmarks.gpu', run_name='__main__')"


@pytest.mark.slow
def test_a_small_run_does_every_kind_of_job(tmp_path):
    python = write_launcher(tmp_path / "launcher", "import tests.support.simulated_backend")
    command = [sys.executable, "-c", WITHOUT_BPY, "--small", "--minutes", "30", "--json", tmp_path / "gpu.json"]
    status = subprocess.run(command, cwd=ROOT, env=os.environ | {"GESSO_PYTHON": python, "GESSO_DEVICE": ""}).returncode
    report = json.loads((tmp_path / "gpu.json").read_text())
    assert {name: job["log"] for name, job in report["jobs"].items() if job["ending"] != "done"} == {}
    assert (status, report["device"]["kind"]) == (0, "cuda")
    for name in [*requests.every_kind(small=True), "texture, under 8 GB", "texture, under 4 GB"]:
        assert report["jobs"][name]["seconds"] > 0
        assert report["jobs"][name]["peak_gb"] is not None
    assert report["jobs"]["texture, sdxl"]["stages"]["Painting"] > 0
    assert 0 < report["difference_from_cpu"]["precision, starter"] < 3


def test_a_job_that_fails_or_overruns_is_reported(monkeypatch, stand_in_python):
    with running.backend_with(GESSO_PYTHON=stand_in_python) as backend:
        failed, _ = running.timed(backend, jobs.request("bug"), time.monotonic() + 300)
        assert ("a bug" in failed.ending, any("KeyError" in line for line in failed.log)) == (True, True)
        hung, _ = running.timed(backend, jobs.request("hang"), time.monotonic() + 0.5)
        assert (hung.ending, backend.running) == ("not finished in time", False)
        assert running.timed(backend, jobs.request("red"), 0)[0].ending == "not run, for lack of time"


def test_the_full_size_configs_make_files_as_large_as_the_published_ones():
    def parameters(configs):
        return sum(empty_network(part, config).num_parameters() for part, config in configs.items())

    marigold, encoder = catalogue.model("marigold").parts["base"], catalogue.model("reference-sdxl").parts
    assert 2e-6 * parameters(weights.SD2) == pytest.approx(marigold.megabytes, rel=0.002)
    vision = 4e-6 * parameters({"image_encoder": weights.CLIP_H})
    assert vision == pytest.approx(encoder["image_encoder"].megabytes, rel=0.002)


def test_the_full_size_trellis2_is_as_large_as_the_published_one():
    with torch.device("meta"):
        networks = {role: checkpoints.build(each) for role, each in trellis2.descriptions().items()}
    del networks["sparse_structure_decoder"]
    megabytes = 2e-6 * sum(weight.numel() for network in networks.values() for weight in network.parameters())
    assert megabytes == pytest.approx(catalogue.model("trellis2").parts["base"].megabytes, rel=0.001)


@torch.inference_mode()
def test_steered_random_weights_make_a_ball_of_the_usual_number_of_voxels():
    def network(role, case, **sizes):
        case = json.loads((random_shape_generators.VECTORS / f"small_{case}.json").read_text())
        built = checkpoints.build({"name": case["name"], "args": case["args"] | sizes})
        weights.steer_to_a_ball(role, built.state_dict())
        return built

    torch.manual_seed(0)
    flow = network("sparse_structure_flow_model", "ss_flow", resolution=16, num_blocks=1)
    condition = FlowCondition([torch.randn(1, 4, 40)], torch.zeros(1, 1, 40))
    latents = sample(flow, torch.randn(1, 8, 16, 16, 16), condition, FlowSampling(2, 5, (0.5, 1), 3))
    voxels = (network("sparse_structure_decoder", "ss_dec")(latents)[0, 0] > 0).nonzero()
    assert 15_000 < len(voxels) < 25_000
    assert (voxels - 31.5).norm(dim=1).max() < 22


@pytest.mark.slow
@torch.inference_mode()
def test_steered_random_weights_give_trellis2_the_usual_number_of_cells():
    arguments = json.loads((random_trellis2.VECTORS / "chain_structure.json").read_text())["args"]
    arguments["models"]["sparse_structure_flow_model"]["args"] |= {"resolution": 16, "num_blocks": 1}
    networks = {role: filled(description) for role, description in arguments["models"].items()}
    trellis2.steer_to_scattered_cells(role := "sparse_structure_flow_model", networks[role].state_dict())
    weights.steer_to_a_ball(role := "sparse_structure_decoder", networks[role].state_dict())
    torch.manual_seed(0)
    tokens = torch.randn(1, 4, networks["sparse_structure_flow_model"].config.cond_channels)
    conditions = {512: FlowCondition([tokens], torch.zeros_like(tokens))}
    cells = Stages(arguments, lambda role: nullcontext(networks[role]), conditions, torch.randn).structure(32)
    assert 4000 < len(cells) < 6500
