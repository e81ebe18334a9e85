"""Texture jobs with a multi-view model: which jobs get one, and what becomes of its views."""

import io
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.spatial.transform import Rotation

from gesso.client import library
from gesso.client.task import Task
from gesso_backend.core.data import SurfaceAttribute
from gesso_backend.core.device import Device
from gesso_backend.core.errors import GessoError
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.manifest import manifest
from gesso_backend.features.material.spec import MaterialOptions
from gesso_backend.features.picture.spec import PictureOptions
from gesso_backend.features.project.spec import ProjectOptions
from gesso_backend.features.texture import model_choice
from gesso_backend.features.texture.spec import TextureOptions
from gesso_backend.geometry.indexing import sample_image
from gesso_backend.models.stable_diffusion.architectures import ARCHITECTURES
from gesso_backend.runtime.model_cache import ModelCache
from tests.support import own_models, random_models, random_mv_adapter, rooms, shapes
from tests.support.accelerator import simulated
from tests.support.accelerator.mode import Card
from tests.support.generated_shapes import two_tone_disc
from tests.support.oracle import Oracle, flat
from tests.support.painting import colours_on, paint, painted, psnr, request_for, texels
from tests.support.small_views import shrink_views

CARD = Device("cuda", "A card", 12, 2)


@pytest.fixture(scope="module", autouse=True)
def installed(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GESSO_HOME", str(home := tmp_path_factory.mktemp("home")))
        shrink_views(patch)
        random_mv_adapter.install_small(*random_mv_adapter.NAMES)
        yield home


def as_file(picture):
    picture.save(file := io.BytesIO(), "PNG")
    return {"reference": file.getvalue()}


def six_views(models, model="mv-adapter", picture=None, **options):
    if picture:
        options |= {"reference": "disc.png", "given": as_file(picture)}
    return paint(models, **{"model": model, "views": None, "steps": 2, "seed": 1} | options)


class KnowingCache(ModelCache):
    """Its multi-view model paints `picture(view)`, and the base of that paints red."""

    def __init__(self, picture):
        super().__init__()
        self.picture, self.inputs, self.base = picture, [], Oracle(flat(1, 0, 0), spread=0)

    def get(self, model, reporter=None):
        return self if model.base else self.base

    def generate(self, inputs, generator, on_step):
        self.inputs.append(inputs)
        return torch.stack([self.picture(view) for view in inputs.views])


def chosen(mesh=None, device=CARD, **options):
    (models := ModelCache()).description = device
    model, notes = model_choice.choose(request_for(mesh or shapes.ball(), **options), models, Reporter())
    return model.name, notes


def test_views_of_a_known_texture_bake_back_unmirrored_on_an_object_that_is_turned_and_off_centre(monkeypatch):
    spec = manifest().models["mv-adapter"]
    monkeypatch.setitem(manifest().models, "mv-adapter", replace(spec, settings=replace(spec.settings, view_size=256)))
    lid, bottom = rooms.quad((-1, -0.6, 0.8), (2, 0, 0), (0, 1.2, 0)), rooms.quad((-1, 0.6, 0), (2, 0, 0), (0, -1.2, 0))
    box = rooms.unwrapped([*rooms.sides(0, 0, 2, 1.2, 0.8), lid, bottom])
    turn = Rotation.from_euler("xyz", [20, -15, 35], degrees=True).as_matrix().astype(np.float32)
    mesh = shapes.moved(replace(box, positions=box.positions @ turn.T, normals=box.normals @ turn.T), 7, -3, 2)
    known = torch.nn.functional.interpolate(
        torch.rand(1, 3, 24, 24, generator=torch.manual_seed(0)), 256, mode="bicubic"
    )
    known = 0.2 + 0.6 * known[0]

    def known_at(points):
        uvs = (torch.tensor(mesh.uvs)[points.triangles.cpu()] * points.weights.cpu()[..., None]).sum(1)
        return sample_image(known, 2 * uvs - 1).to(points.positions.device)

    models = KnowingCache(lambda view: view.image(known_at(view.points()[1]), 0.5))
    result = painted(request_for(mesh, model="mv-adapter", detail=0), models)
    points, colours = colours_on(mesh, result)
    assert psnr(colours, known_at(points)) > 35
    assert "100% of the surface was seen, in 6 views." in result.notes
    known = known.flip(2)
    assert psnr(colours, known_at(points)) < 20


def test_the_base_paints_what_six_views_miss():
    mesh, models = shapes.cup(), KnowingCache(flat(0, 0, 1))
    points, colours = colours_on(mesh, painted(request_for(mesh, model="mv-adapter", detail=0, size=128), models))
    radii, heights = points.positions[:, :2].norm(dim=1), points.positions[:, 2]
    assert colours[(radii < 0.41) & (heights > 0.5) & (heights < 0.9), 0].median() > 0.8
    assert colours[(radii > 0.49) & (heights.abs() < 0.9), 2].median() > 0.9


def test_the_base_adds_detail_in_close_views():
    models = KnowingCache(flat(0, 0, 1))
    result = painted(request_for(shapes.wall(), model="mv-adapter", detail=1, size=128, refine=False), models)
    assert len(models.inputs) == 1
    assert int(re.search(r"in (\d+) views", result.notes[0])[1]) > 6
    assert models.base.calls


def test_a_draft_takes_fewer_steps_and_the_base_finishes_it():
    mesh, models = shapes.wall(), KnowingCache(flat(0, 0, 1))
    options = {"model": "mv-adapter", "size": 64, "steps": 10, "detail": 0, "refine": False, "sync": "auto"}
    draft = painted(request_for(mesh, takes=1, **options), models)
    assert (len(models.inputs[0].guidances), draft.recipe["options"]["steps"], models.base.calls) == (3, 10, [])
    present = SurfaceAttribute(np.full_like(mesh.normals, 0.2), mesh.uvs, np.full_like(mesh.textures, -1))
    finished = painted(request_for(mesh, {"present": present, "finishing": True}, **options), models)
    assert (len(models.inputs), finished.recipe["options"]["model"]) == (1, "mv-adapter")
    assert models.base.calls


def test_the_reference_is_cut_out_or_else_read_whole_with_a_note():
    models, noise = KnowingCache(flat(0, 0, 1)), np.random.default_rng(0).integers(0, 255, (40, 40, 3), np.uint8)
    notes = [
        " ".join(six_views(models, "mv-adapter-picture", picture, prompt="").notes)
        for picture in (two_tone_disc("white"), Image.fromarray(noise))
    ]
    disc, photograph = models.inputs
    assert (disc.prompt, disc.picture_weight) == ("high quality", 1)
    assert disc.picture.getchannel("A").getbbox() == two_tone_disc().getbbox()
    assert photograph.picture.getchannel("A").getextrema() == (255, 255)
    assert ["read with its background" in each for each in notes] == [False, True]


def test_auto_prefers_it_for_a_prompt_or_a_picture():
    assert chosen() == ("mv-adapter", [])
    assert chosen(reference="a.png", views=6, seamless="x") == ("mv-adapter-picture", [])


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"faces": "selected"}, "repaint a region"),
        ({"cameras": "Camera"}, "paint from given cameras"),
        ({"prompts": {"Lid": "gold"}}, "give parts their own prompts"),
        ({"strength": 0.5}, "restyle the present colours"),
        ({"views": 8}, "paint from any other number of views than 6"),
        ({"method": "sequential"}, "use the sequential method"),
        ({"sync": "off"}, "set sync to off"),
        ({"mesh": rooms.room()[0]}, "paint the inside of a room"),
    ],
)
def test_what_it_cannot_do_is_an_error_if_it_is_named_and_else_goes_to_another_model(options, reason):
    assert chosen(**options) == ("sdxl", [f"MV-Adapter cannot {reason}, so Stable Diffusion XL painted."])
    with pytest.raises(GessoError, match=f"MV-Adapter cannot {reason}"):
        chosen(model="mv-adapter", **options)


def test_a_missing_or_unwanted_picture_is_an_error():
    with pytest.raises(GessoError, match="paints from a picture of the object, and there is none"):
        chosen(model="mv-adapter-picture")
    with pytest.raises(GessoError, match="cannot follow a reference picture"):
        chosen(model="mv-adapter", reference="a.png")


def test_too_small_a_device_is_an_error_if_it_is_named_and_else_gets_another_model():
    mac = Device("mps", "A Mac", 12.5, 2)
    assert chosen(device=mac) == ("sdxl", ["MV-Adapter does not fit this device, so Stable Diffusion XL painted."])
    with pytest.raises(GessoError, match=r"MV-Adapter needs 13\.0 GB, and does not fit this device \(A Mac"):
        chosen(device=mac, model="mv-adapter")


@pytest.mark.parametrize(
    "options", [MaterialOptions("moss"), PictureOptions("a chest"), ProjectOptions(image="a.png", fill="moss")]
)
def test_other_jobs_keep_to_the_base(options):
    assert options.models(installed=True) == ["sdxl"]
    with pytest.raises(GessoError, match=r"MV-Adapter cannot do this kind of job\. Choose sdxl"):
        replace(options, model="mv-adapter").models(installed=True)


def test_it_shares_one_sdxl_with_other_jobs_and_leaves_that_as_it_was():
    with simulated("cuda", Card(80)):
        models = ModelCache()
        before, sdxl = paint(models, model="sdxl", seed=1, views=1, steps=1), models.get(catalogue.model("sdxl"))
        result = six_views(models, steps=1)
        assert models.get(catalogue.model("mv-adapter")).base is sdxl
        assert paint(models, model="sdxl", seed=1, views=1, steps=1).tiles == before.tiles
    assert {"huanngzh/mv-adapter", "madebyollin/sdxl-vae-fp16-fix"} < {e["repository"] for e in result.recipe["models"]}


def test_where_the_memory_is_shared_and_short_neither_it_nor_its_base_evicts_the_other():
    with simulated("mps", Card(4)):
        models, model = ModelCache(), catalogue.model("mv-adapter")
        base, loaded = models.get(model.base), models.get(model)
        assert loaded.base is base
        assert min(base.offloader.resident_gb, loaded.offloader.resident_gb) > 0


def test_it_paints_from_a_picture_on_metal():
    with simulated("mps", Card(32)) as gpu:
        result = six_views(ModelCache(), "mv-adapter-picture", two_tone_disc(), steps=1)
    assert gpu.card().peak > 10_000
    assert texels(result).std() > 1


@pytest.mark.slow
def test_the_seed_repeats_it_and_the_picture_and_its_influence_change_it():
    models, disc = ModelCache(), two_tone_disc()
    first, same, turned, weaker = (
        six_views(models, "mv-adapter-picture", picture, reference_weight=weight, steps=1).tiles
        for picture, weight in ((disc, 0.6), (disc, 0.6), (disc.rotate(180), 0.6), (disc, 0.2))
    )
    assert turned != first == same != weaker


def test_it_runs_on_the_users_checkpoint_with_a_lora(installed, tmp_path, monkeypatch):
    monkeypatch.setenv("GESSO_HOME", str(shutil.copytree(installed, tmp_path / "home")))
    monkeypatch.setitem(ARCHITECTURES, "sdxl", random_models.small_configs("sdxl"))
    own_models.save_checkpoint("sdxl", tmp_path / "own/mine.safetensors")
    own_models.save_lora("sdxl", tmp_path / "own/style.safetensors")
    Task(library.add(tmp_path / "own")).result()
    expected = six_views(models := ModelCache(torch.device("cpu")), steps=1)
    shutil.rmtree(catalogue.model("sdxl").paths()["base"] / "unet")

    assert TextureOptions("any").candidates()[0].name == "mv-adapter+mine"
    assert "mv-adapter+mine" not in [entry.name for entry in library.entries()]
    assert six_views(models, "mv-adapter+mine", steps=1).tiles == expected.tiles
    styled = six_views(models, "mv-adapter+mine", steps=1, loras="style")
    assert styled.tiles != expected.tiles
    assert {"mine.safetensors", "style.safetensors"} < {each.get("file") for each in styled.recipe["models"]}
