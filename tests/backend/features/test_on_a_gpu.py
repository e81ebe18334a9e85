"""Whole jobs on a simulated GPU. `test_gpu_benchmark.py` runs the same ones on CUDA, through the socket."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.gpu import requests, weights
from gesso_backend.core.data import ImageData, SurfaceAttribute, TriMesh
from gesso_backend.core.errors import GessoError
from gesso_backend.core.messages import ProbeRequest
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.features.mesh import bake, from_splats
from gesso_backend.features.mesh.spec import MeshOptions, ShapeRequest
from gesso_backend.features.splats import run as splat
from gesso_backend.features.texture.spec import PlanRequest, Pose, TextureRequest
from gesso_backend.geometry import voxel_index
from gesso_backend.runtime import devices, memory, offload
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.server.runner import JobRunner
from gesso_backend.texturing.sampling import sampler
from tests.support import random_shape_generators, shapes
from tests.support.accelerator import simulated
from tests.support.accelerator.mode import Card
from tests.support.accelerator.rules import Refused
from tests.support.painting import texels
from tests.support.small_views import shrink_views


def a_leaf_and_a_wire():
    """With all that a request can hold beside a plain mesh: a cut-out, a thin part, two prompts, labels and a pose."""
    mesh = shapes.join(shapes.wall(), shapes.moved(shapes.lathe([0.002, 0.002], [-1, 1], rows=2), 1.5, 0, 0))
    parts = (np.arange(len(mesh.triangles)) >= 2).astype(np.int32)
    return TextureRequest(
        mesh,
        replace(PAINT.options, occlusion=True),
        rest=Pose(mesh.positions, mesh.normals),
        prompts=["moss", "gold"],
        prompt_of=parts,
        pictures=[ImageData(255 * np.tri(16, dtype=np.uint8)[..., None], srgb=False)],
        alpha=SurfaceAttribute(np.ones_like(mesh.normals[..., :1]), mesh.uvs, -parts),
        labels=parts,
    )


JOBS = requests.every_kind(small=True) | {"probe": ProbeRequest()}
JOBS["texture, starter"] = PAINT = requests.compared_with_the_processor(small=True)["precision, starter"]
JOBS["texture, a leaf and a wire"] = a_leaf_and_a_wire()
JOBS["texture, a ball in a ball"] = TextureRequest(
    shapes.join(shapes.ball(), shapes.ball(0.8)),
    replace(PAINT.options, refine=True, steps=1),
    labels=np.arange(2, dtype=np.int32).repeat(len(shapes.ball().triangles)),
)
JOBS["texture, from a camera"] = replace(
    requests.every_kind(small=True)["texture, repaint"], region=None, cameras=[JOBS["project, with a fill"].camera]
)
JOBS["plan"] = PlanRequest(PAINT)
JOBS["mesh, trellis from a prompt and a blockout"] = ShapeRequest(
    MeshOptions("a chair", model="trellis-text"),
    blockout=TriMesh(shapes.ball().positions, shapes.ball().triangles),
    splats_suffice=True,
)
JOBS["mesh, starter from a picture and a blockout"] = replace(
    JOBS["mesh, trellis"],
    options=MeshOptions(image=("picture.png",), model="starter", steps=2, seed=1),
    blockout=TriMesh(shapes.ball().positions, shapes.ball().triangles),
)


@pytest.fixture(scope="module", autouse=True)
def installed(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GESSO_HOME", str(tmp_path_factory.mktemp("home")))
        weights.install(small=True)
        random_shape_generators.install_small_trellis("trellis-text")
        shrink_views(patch)
        yield


def starter(models):
    """The image model that `PAINT` uses."""
    return models.get(catalogue.model("starter"))


def run(request, runner=None):
    runner = runner or JobRunner()
    result = runner.run(request, Reporter())
    runner.models.end_job()
    return result


@pytest.mark.parametrize("job", JOBS)
def test_a_job_runs_on_metal(job):
    with simulated("mps") as gpu:
        run(JOBS[job])
    assert gpu.card().peak > 10_000


@pytest.mark.parametrize("job", ["probe", "texture, starter"])
def test_a_job_runs_on_intel_graphics_that_cannot_tell_their_free_memory(job):
    with simulated("xpu", Card(8)) as gpu:
        run(JOBS[job], runner := JobRunner())
        assert devices.memory_gb(runner.models.device) == pytest.approx((8 - gpu.card().held / 1e9, 8))
    assert runner.models.last_peak_gb > 0


def unique_on_the_device(points):
    keys, rows = voxel_index._keys(points).unique(return_inverse=True)
    return points.new_zeros(len(keys), 3).index_copy_(0, rows, points), rows


@pytest.mark.parametrize(
    ("noise", "message"),
    [
        (lambda shape, generator, device: torch.randn(shape, generator=generator), "two devices"),
        (lambda shape, generator, device: torch.ones(shape, device=device).numpy(), "numpy cannot"),
        (lambda shape, generator, device: torch.randn(shape, generator=generator, device=device), "generator"),
        (lambda shape, generator, device: torch.from_numpy(np.ones(shape)).to(device).float(), "float64"),
    ],
)
def test_a_fault_planted_in_the_noise_is_caught(monkeypatch, noise, message):
    monkeypatch.setattr(sampler, "draw_noise", noise)
    with simulated("mps"), pytest.raises(Refused, match=message):
        run(PAINT)


def test_a_large_unique_planted_in_trellis_is_caught(monkeypatch):
    monkeypatch.setattr("gesso_backend.models.trellis.sparse.distinct", unique_on_the_device)
    with simulated("mps"), pytest.raises(Refused, match="unique on Metal"):
        run(JOBS["mesh, trellis"])


@pytest.mark.parametrize(
    ("kind", "hip", "cards"),
    [
        ("cuda", None, [Card(8), Card(24), Card(24)]),
        ("cuda", None, [Card(32, capability=(12, 0)), Card(12)]),
        ("cuda", "7.2", [Card(32, integrated=True, target="gfx1100"), Card(16, target="gfx1100:xnack-")]),
        ("cuda", "7.2", [Card(32, target="gfx1036"), Card(16, target="gfx1100")]),
        ("xpu", None, [Card(32, integrated=True), Card(12)]),
    ],
)
def test_the_best_of_several_gpus_is_used_alone(monkeypatch, kind, hip, cards):
    monkeypatch.setattr(torch.version, "hip", hip)
    with simulated(kind, *cards) as gpu:
        assert f"({kind}:1)" in JobRunner().run(ProbeRequest(), Reporter()).details["Device"]
    assert gpu.current == 1
    assert [card.peak > 0 for card in cards] == [index == 1 for index in range(len(cards))]


def test_gesso_device_names_one_gpu_or_the_best_of_a_kind():
    with simulated("cuda", Card(8), Card(24)), pytest.MonkeyPatch.context() as patch:
        for name, index in (("cuda", 1), ("cuda:0", 0)):
            patch.setenv("GESSO_DEVICE", name)
            assert devices.best_device() == torch.device("cuda", index)
        for name in ("cuda:2", "radeon"):
            patch.setenv("GESSO_DEVICE", name)
            with pytest.raises(GessoError, match="torch cannot use here"):
                devices.best_device()


def on_the_device(denoiser):
    """Gigabytes of weights, by where the simulator says that they are."""
    networks = [denoiser.unet, denoiser.controlnet, denoiser._embed_depth, denoiser.vae, *denoiser.text.networks]
    return sum(weight.nbytes for network in networks for weight in network.parameters() if weight.is_cuda) / 1e9


def test_offloading_moves_weights_and_paints_the_same(monkeypatch):
    with simulated() as gpu:
        runner, pictures, uploads, held = JobRunner(), [], [], []
        whole = on_the_device(starter(runner.models))
        for share in (math.inf, 0.5, 0, math.inf):
            monkeypatch.setattr(
                memory, "plan", lambda *_, share=share: memory.MemoryPlan(share * whole, 2, tiled=False)
            )
            denoiser, gpu.uploaded = starter(runner.models), 0
            pictures.append(texels(run(PAINT, runner)))
            uploads.append(gpu.uploaded / 1e9 / whole)
            held.append(gpu.card().held / 1e9 / whole)
            assert on_the_device(denoiser) == pytest.approx(denoiser.offloader.resident_gb)
    assert held == pytest.approx([1, 0.5, 0, 1], abs=0.1)
    assert max(uploads[0], uploads[3]) < 0.5 < uploads[1] < uploads[2]
    assert all(np.array_equal(picture, pictures[0]) for picture in pictures)


def test_views_in_lockstep_share_the_copies_of_the_weights_and_paint_the_same(monkeypatch):
    """Whatever one view's pass leaves on the denoiser for its layers must not reach another view's."""
    monkeypatch.setattr(offload, "_LARGE_LAYER", 20_000)
    monkeypatch.setattr(offload, "_MOST_BORROWED", 100_000)
    request, pictures, uploads = replace(PAINT, options=replace(PAINT.options, views=3, steps=2)), [], []
    with simulated() as gpu:
        runner = JobRunner()
        for together in (1, 8):
            monkeypatch.setattr(memory, "plan", lambda *_, most=together: memory.MemoryPlan(0, 1, False, most))
            denoiser, gpu.uploaded = starter(runner.models), 0
            monkeypatch.setattr(denoiser, "decode", denoiser.decode_preview)  # the VAE takes the views in turn
            pictures.append(texels(run(request, runner)))
            uploads.append(gpu.uploaded)
    assert np.array_equal(*pictures)
    assert uploads[1] < 0.75 * uploads[0]


@pytest.mark.slow
def test_prefetching_paints_the_same(monkeypatch):
    monkeypatch.setattr(offload, "_LARGE_LAYER", 20_000)
    monkeypatch.setattr(memory, "plan", lambda *_: memory.MemoryPlan(0, 1, False, 8))
    pictures, uploads = [], []
    for asked in "01":
        monkeypatch.setenv("GESSO_PREFETCH", asked)
        with simulated() as gpu:
            pictures.append(texels(run(PAINT)))
        uploads.append(gpu.uploaded)  # which leaves out what was copied ahead
    assert np.array_equal(*pictures)
    assert uploads[1] < uploads[0]


def test_the_vae_and_the_text_encoder_are_off_the_card_while_it_denoises(monkeypatch):
    monkeypatch.setattr(offload, "_LARGE_LAYER", 20_000)
    with simulated():
        denoiser, seen = starter((runner := JobRunner()).models), []
        unet_gb = sum(weight.nbytes for weight in denoiser.unet.parameters()) / 1e9
        monkeypatch.setattr(memory, "plan", lambda *_: memory.MemoryPlan(unet_gb, 1, False, 8))
        idle = [*denoiser.vae.parameters(), *denoiser.text.networks[0].parameters()]
        denoiser.unet.conv_in.register_forward_hook(lambda *_: seen.extend(weight.is_cuda for weight in idle))
        run(PAINT, runner)
    assert set(seen) == {False}


@pytest.mark.parametrize("kind", ["mps", "cpu"])
@pytest.mark.parametrize(("gigabytes", "stays"), [(5.81, False), (12, True)])
def test_where_the_memory_is_shared_the_image_model_leaves_to_make_room(monkeypatch, kind, gigabytes, stays):
    monkeypatch.setattr(devices, "memory_gb", lambda _: (gigabytes, gigabytes))
    with simulated("mps"):
        models = ModelCache(torch.device(kind))
        denoiser = starter(models)
        models.get(catalogue.model("trellis"), Reporter())
        assert (starter(models) is denoiser) == stays


@pytest.mark.parametrize("kind", ["cuda", "mps"])
@pytest.mark.parametrize(
    ("job", "module", "stage"),
    [
        ("splats", splat, "fit"),
        ("splats to mesh", from_splats, "fuse_depths"),
        ("bake, from splats", bake, "bake_values"),
    ],
)
def test_a_job_that_runs_out_of_memory_beside_the_image_model_is_done_again_without(
    monkeypatch, kind, job, module, stage
):
    class Reached(Exception):
        pass

    def needing_the_image_models_memory(*_):
        torch.empty(gpu.card().total - 6_000_000, dtype=torch.uint8, device=kind)
        raise Reached

    monkeypatch.setattr(module, stage, needing_the_image_models_memory)
    with simulated(kind, Card(1)) as gpu:
        runner = JobRunner()
        starter(runner.models)
        assert gpu.card().held > 6_000_000
        with pytest.raises(Reached):
            run(JOBS[job], runner)


def test_a_job_that_never_fits_ends_with_the_cause():
    with simulated("cuda", Card(1e-4)), pytest.raises(GessoError, match="ran out of memory"):
        run(JOBS["bake, from a picture"])
