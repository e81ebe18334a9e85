"""What every family of models must do, on small weights. A new entry in the list is tested at once."""

import math
import shutil
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from gesso_backend.core.assemblies.proposals import PartInputs
from gesso_backend.core.errors import GessoError
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import ModelTask, families
from gesso_backend.core.rooms.floor_plans import FloorPlan, NamedBoxes
from gesso_backend.core.towns.areas import TownArea, TownPlan
from gesso_backend.geometry.device_mesh import DeviceMesh
from gesso_backend.geometry.tri_mesh import TorchTriMesh
from gesso_backend.images.foreground import Foreground
from gesso_backend.models.protocols import MultiViewInputs, PlanInputs, ShapeInputs
from gesso_backend.models.pyramid_diffusion.pipeline import SAMPLINGS
from gesso_backend.models.pyramid_diffusion.sampler import MaskedSampling
from gesso_backend.models.trellis.v2.pipeline import Trellis2
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.view import View
from gesso_backend.runtime import heartbeat, memory
from gesso_backend.runtime.model_cache import ModelCache
from tests.support import (
    random_models,
    random_moge,
    random_mv_adapter,
    random_shape_generators,
    random_trellis2,
    shapes,
)
from tests.support.accelerator import simulated
from tests.support.accelerator.mode import Card
from tests.support.generated_shapes import two_tone_disc
from tests.support.small_views import shrink_views
from tests.support.waiting import until

CPU = torch.device("cpu")
FAMILIES = {name: family for name, family in families().items() if family.tasks}
# For each family, one of its models and what installs that with small weights.
SMALL = {
    "sd15": ("sd15", random_models.install_small),
    "sdxl": ("sdxl", random_models.install_small),
    "starter": ("starter", lambda _: None),
    "mv-adapter": ("mv-adapter-picture", random_mv_adapter.install_small),
    "trellis": ("trellis-text", random_shape_generators.install_small_trellis),
    "trellis2": ("trellis2", lambda _: random_trellis2.install_small()),
    "marigold": ("marigold", lambda _: random_models.install_small_marigold()),
    "moge2": ("moge2", lambda _: random_moge.install()),
    "pyramid-diffusion": ("starter-town", lambda _: None),
    "part-diffusion": ("starter-parts", lambda _: None),
    "atiss": ("starter-room", lambda _: None),
    "birefnet": ("birefnet", lambda _: random_shape_generators.install_red_remover()),
}


def denoise(loaded):
    views = [View(DeviceMesh.from_mesh(shapes.ball(), loaded.device), Camera(turn, 0), 64) for turn in (0, 90)]
    latents = loaded.encode(torch.stack([view.depth_map().expand(3, -1, -1) for view in views]))
    conditions = loaded.conditions(views, ["red brick"] * 2, "")
    return loaded.decode(loaded.predict(latents, loaded.noise_schedule(4)[-1], conditions, 2, {})[0])


def paint_together(loaded):
    surface = DeviceMesh.from_mesh(shapes.wall(), loaded.device)
    views = [View(surface, Camera(turn, 0), 32) for turn in range(0, 360, 60)]
    inputs = MultiViewInputs(views, "red brick", "", [1], 1, two_tone_disc())
    return loaded.generate(inputs, torch.Generator().manual_seed(0), lambda _: None)


def estimate(loaded):
    picture = torch.rand(3, 64, 64, generator=torch.Generator().manual_seed(0))
    return loaded.estimate(picture.to(loaded.device), torch.Generator().manual_seed(0))


def estimate_depth(loaded):
    picture = torch.rand(3, 48, 64, generator=torch.Generator().manual_seed(0))
    return 1 / loaded.estimate_depth(picture, None, 0).depth


def generate(loaded):
    if isinstance(loaded, Trellis2):
        return random_trellis2.values_at_each_resolution(loaded)
    (made,) = loaded.generate(ShapeInputs("a chair", steps=1, splats_suffice=True), [1])
    return made.shape.positions if made.shape else torch.from_numpy(made.splats.means)


def generate_texture(loaded):
    shape = TorchTriMesh(*map(torch.tensor, (shapes.ball().positions, shapes.ball().triangles.astype(int))))
    picture = Foreground(two_tone_disc().convert("RGBA"))
    return loaded.generate_texture(shape, picture, 32, 1, 1)(shape.positions.to(loaded.device))


def generate_plan(loaded):
    few_steps = dict.fromkeys(SAMPLINGS, MaskedSampling(2, 0, 1, 0.5))
    with mock.patch.dict(SAMPLINGS, few_steps):
        inputs = PlanInputs(TownPlan.undecided(TownArea(0, 0, 32, 32)), "dense low", 0)
        return torch.from_numpy(loaded.generate_plan(inputs, lambda _: None).classes)


def place_furniture(loaded):
    plan = FloorPlan("bedroom", np.array([(0, 0), (4, 0), (4, 5), (0, 5)], float), NamedBoxes())
    return torch.from_numpy(loaded.read_room(plan, NamedBoxes()).propose("bed", 4, np.random.default_rng(0), None))


def propose_parts(loaded):
    ((proposal,),) = loaded.propose_parts([PartInputs("stool")], 1, 0)
    return torch.tensor([line.size for line in proposal.lines])


TASKS = {
    ModelTask.PART_GENERATOR: propose_parts,
    ModelTask.FURNITURE_PLACER: place_furniture,
    ModelTask.PLAN_GENERATOR: generate_plan,
    ModelTask.VIEW_DENOISER: denoise,
    ModelTask.MULTI_VIEW_GENERATOR: paint_together,
    ModelTask.TEXT_TO_IMAGE: lambda loaded: loaded.draw("a chair", "", torch.Generator().manual_seed(0)),
    ModelTask.IMAGE_ESTIMATOR: estimate,
    ModelTask.DEPTH_ESTIMATOR: estimate_depth,
    ModelTask.SHAPE_GENERATOR: generate,
    ModelTask.TEXTURE_GENERATOR: generate_texture,
    ModelTask.BACKGROUND_REMOVER: lambda loaded: torch.tensor(
        np.array(loaded.remove_background(two_tone_disc())) / 255
    ),
}


@pytest.fixture(scope="module", params=FAMILIES)
def model(request, tmp_path_factory):
    name, install = SMALL[request.param]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GESSO_HOME", str(tmp_path_factory.mktemp("home")))
        shrink_views(patch)
        install(name)
        yield catalogue.model(name)


@torch.inference_mode()
def outputs(model, models):
    found = [TASKS[task](models.get(model)).float().cpu() for task in model.family.tasks]
    models.end_job()
    return found


def layers_of(models):
    return [layer for loaded in models._loaded.values() for layer in loaded.offloader._sizes]


def test_it_refuses_weights_that_lack_a_tensor(model, tmp_path, monkeypatch):
    folders = model.paths()
    monkeypatch.setenv("GESSO_HOME", str(tmp_path))
    parts = {role: replace(part, bundled="") for role, part in model.parts.items()}
    for role, part in parts.items():
        shutil.copytree(folders[role], part.own_folder, dirs_exist_ok=True)
    weights = [file for file in tmp_path.rglob("*") if file.suffix in (".safetensors", ".onnx")]
    # The mesh decoder is not needed for splats.
    for file in [file for file in weights if "dec_mesh" not in file.name]:
        whole = file.read_bytes()
        if file.suffix == ".onnx":
            file.write_bytes(whole[:-20])
        else:
            tensors = {name: each.clone() for name, each in load_file(file).items()}
            del tensors[min(name for name in tensors if name.endswith("weight"))]
            save_file(tensors, file, {"format": "pt"})
        with pytest.raises(GessoError, match=r"damaged|lack"):
            outputs(replace(model, parts=parts), ModelCache(CPU))
        file.write_bytes(whole)
    assert weights


def test_it_runs_in_each_of_its_precisions_and_has_no_hooks(model, monkeypatch):
    results = {}
    for name in model.family.precisions:
        monkeypatch.setattr(ModelCache, "precision", lambda *_, name=name: getattr(torch, name))
        results[name] = outputs(model, models := ModelCache(CPU))
        types = {weight.dtype for layer in layers_of(models) for weight in layer.parameters()}
        assert not types or getattr(torch, name) in types
        assert not any(each._forward_hooks or each._forward_pre_hooks for each in layers_of(models))
    for result in results.values():
        for output, expected in zip(result, results["float32"], strict=True):
            assert expected.std() > 0.01
            assert (output.mean() - expected.mean()).abs() < 0.1 * expected.std()
            assert float(output.std()) == pytest.approx(float(expected.std()), rel=0.1)


def test_offloaded_it_gives_the_same_and_leaves_the_device_free(model, monkeypatch):
    results, held = [], []
    for weights_gb, card in ((math.inf, Card(80)), (0, Card(8))):
        monkeypatch.setattr(memory, "plan", lambda *_, size=weights_gb: memory.MemoryPlan(size, 2, tiled=False))
        with simulated("cuda", card):
            results.append(outputs(model, models := ModelCache()))
            held.append(sum(each.nbytes for layer in layers_of(models) for each in layer.parameters() if each.is_cuda))
    assert all(torch.equal(*pair) for pair in zip(*results, strict=True))
    assert held[1] == 0
    assert held[0] > 0 or not layers_of(models)


@torch.inference_mode()
def test_a_cancel_stops_it_and_it_then_works_as_before(model):
    models, cancelled = ModelCache(CPU), []
    expected, reporter = outputs(model, models), Reporter(cancelled=lambda: bool(cancelled))
    for task in model.family.tasks:
        cancelled.clear()
        loaded = models.get(model, reporter)
        cancelled.append(True)
        with heartbeat.watching(reporter), pytest.raises(GessoError, match="cancelled"):
            until(lambda: torch.nn.modules.module._global_forward_pre_hooks)
            TASKS[task](loaded)
    assert all(torch.equal(*pair) for pair in zip(outputs(model, models), expected, strict=True))
