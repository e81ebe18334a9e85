"""The shape request with TRELLIS.2, on small random weights."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from gesso_backend.core.data import InputImage, TriMesh
from gesso_backend.core.device import Device
from gesso_backend.core.errors import GessoError
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.resolutions import resolution_for
from gesso_backend.features.mesh import generate
from gesso_backend.features.mesh.spec import MeshOptions, ShapeRequest
from gesso_backend.features.splats.spec import SplatOptions
from gesso_backend.images.image_files import as_png
from gesso_backend.models.protocols import GeneratedShape
from gesso_backend.models.trellis import sparse
from gesso_backend.models.trellis.v2 import vae
from gesso_backend.models.trellis.v2.pipeline import Trellis2
from gesso_backend.runtime.model_cache import ModelCache
from tests.support import random_trellis2, shapes
from tests.support.accelerator import Card, simulated
from tests.support.generated_shapes import two_tone_disc
from tests.support.random_shape_generators import pretend_installed
from tests.support.raw_meshes import edge_uses
from tests.test_trellis2_vectors import test_a_case_matches_upstream as check_case

PICTURE = InputImage("disc.png", as_png(np.array(two_tone_disc())))
OPTIONS = MeshOptions(image=("disc.png",), steps=1, retries=0, seed=1)


def run(**options):
    return generate.run(ShapeRequest(replace(OPTIONS, **options), [PICTURE]), ModelCache(), Reporter())


def test_auto_takes_it_on_metal_and_its_sheets_stay_open(home):
    random_trellis2.install_small()
    with simulated("mps"):
        result = run(height=0.5)
    (shape,), (material,), (recipe,) = result.solids, result.materials, result.recipes
    assert (recipe["options"]["model"], recipe["options"]["resolution"]) == ("trellis2", 1024)
    assert "DINOv3 License" in [credit["licence"] for credit in recipe["models"]]
    borders, clashes = edge_uses(torch.tensor(shape.triangles))
    assert (borders > 100, clashes) == (True, 0)
    assert np.ptp(material.positions, axis=0) == pytest.approx(np.ptp(shape.positions, axis=0), rel=0.03)


def test_it_takes_a_blockout_and_a_blend(home):
    random_trellis2.install_small()
    blockout = TriMesh(shapes.ball().positions * np.float32([1, 2, 3]), shapes.ball().triangles)
    request = ShapeRequest(replace(OPTIONS, resolution=512), [PICTURE], blockout=blockout)
    other = InputImage("other.png", as_png(np.array(two_tone_disc())[::-1]))
    plain, blended = (generate.run(each, ModelCache(), Reporter()) for each in (request, replace(request, blend=other)))
    assert np.ptp(plain.solids[0].positions, axis=0) == pytest.approx([2, 4, 6], rel=0.02)
    assert not np.array_equal(plain.materials[0].values, blended.materials[0].values)


@pytest.mark.parametrize("resolution", [512, 1024])
@pytest.mark.parametrize("bias", ["out_layer.2.bias", "blocks.1.0.to_subdiv.bias"])
def test_a_stage_that_comes_out_empty_is_an_error(home, bias, resolution):
    random_trellis2.install_small(lambda _, tensors: tensors[bias].fill_(-100) if bias in tensors else None)
    with simulated("cuda"), pytest.raises(GessoError, match="only empty space"):
        run(resolution=resolution)


def test_a_device_that_is_too_small_is_refused_before_any_weights_are_read(home):
    pretend_installed("trellis2")
    for gigabytes, resolution, remedy in ((8, 1024, "a lower resolution"), (4, None, "another model")):
        with simulated("cuda", Card(gigabytes)), pytest.raises(GessoError, match=rf"needs .* GB.* Choose {remedy}"):
            run(model="trellis2", resolution=resolution)


@pytest.mark.parametrize(("resolution", "stays"), [(512, True), (1024, False)])
def test_the_image_model_makes_the_room_that_the_resolution_needs(home, monkeypatch, resolution, stays):
    random_trellis2.install_small()
    monkeypatch.setattr(Trellis2, "generate", lambda *_: [GeneratedShape()])
    with simulated("cuda", Card(11)):
        painter = (models := ModelCache()).get(catalogue.model("starter"))
        with pytest.raises(GessoError, match="only empty space"):
            generate.run(ShapeRequest(replace(OPTIONS, resolution=resolution), [PICTURE]), models, Reporter())
    assert (painter.offloader.resident_gb > 0.01) == stays


@pytest.mark.parametrize(
    ("name", "asked", "gigabytes", "chosen", "note"),
    [
        ("trellis2", None, 12, 1024, ""),
        ("trellis2", 512, 12, 512, ""),
        ("trellis2", None, 8, 512, "1024 does not fit"),
        ("trellis2", 1024, 8, 512, "1024 does not fit"),
        ("trellis", 1024, 8, None, "no choice of resolution"),
    ],
)
def test_auto_gets_the_finest_resolution_that_fits(name, asked, gigabytes, chosen, note):
    notes = []
    assert resolution_for(catalogue.model(name), asked, Device("cuda", "A card", gigabytes, 2), True, notes) == chosen
    assert [note in each for each in notes] == [True] * bool(note)


def test_auto_leaves_prompts_splats_and_small_devices_to_trellis(home):
    for name in ("trellis2", "trellis", "trellis-text"):
        pretend_installed(name)
    assert [model.name for model in OPTIONS.candidates()] == ["trellis2", "trellis"]
    assert MeshOptions("a chair").candidates()[0].name == "trellis-text"
    assert replace(OPTIONS, splats=True).candidates()[0].name == "trellis"
    assert SplatOptions(image=("disc.png",)).candidates()[0].name == "trellis"
    with simulated("cuda", Card(6)):
        assert ModelCache().best(OPTIONS.candidates()).name == "trellis"
    assert MeshOptions("a chair", model="trellis2").draws_picture
    for options, cause in (
        ({"resolution": 768}, "Choose 512 or 1024"),
        ({"model": "trellis", "resolution": 512}, "cannot generate at a resolution"),
        ({"model": "trellis2", "blend": "a tree"}, "cannot read prompts"),
    ):
        with pytest.raises(GessoError, match=cause):
            replace(OPTIONS, **options).candidates()


@pytest.mark.parametrize("case", ["small_shape_dec", "small_shape_enc"])
def test_working_through_a_few_rows_at_a_time_changes_nothing(case, monkeypatch):
    monkeypatch.setattr(vae, "_ROWS_AT_ONCE", 7)
    monkeypatch.setattr(sparse, "_GATHERED_AT_ONCE", 2**13)
    check_case(random_trellis2.VECTORS / f"{case}.json")
