"""The part model's fitting, training and measures, on furniture that the tests make."""

import numpy as np
import pytest
import torch

from gesso_backend.core.assemblies.form_meshes import form_mesh
from gesso_backend.core.assemblies.forms import PartForm
from gesso_backend.models.part_diffusion.checkpoints import PartModel, load_part_model, store_part_model
from gesso_backend.models.part_diffusion.network import PartConfig, PartDenoiser
from gesso_backend.models.part_diffusion.sampler import PartSampler
from tests.support import furniture
from training.optimiser import Budget
from training.parts import fitting, score
from training.parts.denoiser import train
from training.parts.examples import make_examples, split
from training.parts.furniture import Furniture, program_of
from training.parts.settings import EXEMPLARS
from training.rng import Rng


def chair(number=0, held_out=False, **sizes):
    boxes = furniture.chair(**sizes)
    roles = ["seat", "back", *["leg", "leg", "rail"] * 2, *["back"] * (len(boxes) - 8)]
    return Furniture(number, "chair", held_out, roles, furniture.triangles_of(boxes))


@pytest.mark.parametrize(
    ("form", "size"),
    [
        (PartForm(2, lean=(0.6, 0.0)), (0.12, 0.05, 0.5)),
        (PartForm(2, 1.0, taper=(0.5, 0.5)), (0.4, 0.4, 0.3)),
        (PartForm(0, bend=(0.6, 0.0)), (0.5, 0.08, 0.1)),
    ],
)
def test_fitting_finds_a_known_form_again(form, size):
    mesh = form_mesh(form, size := np.array(size))
    found, error = fitting.fit_form(fitting.surface_points(mesh.positions[mesh.triangles], 2500), size)
    assert (found.axis, found.round) == (form.axis, form.round) and error < 0.01 * size.max()
    assert (*found.lean, *found.bend) == pytest.approx((*form.lean, *form.bend), abs=0.1)


def test_a_seat_and_a_back_in_one_surface_are_cut_apart():
    shell = np.concatenate(furniture.triangles_of([((0, 0, 0), (0.5, 0.5, 0.04)), ((0, 0.23, 0.25), (0.5, 0.04, 0.5))]))
    assert sorted(np.ptp(piece, axis=(0, 1)).argmin() for piece in fitting.cut(shell, 1.1)) == [1, 2]


def test_no_shape_is_in_two_splits_and_exemplars_are_only_trained_on():
    shapes = [Furniture(number, "chair", number % 7 == 0, [], []) for number in range(226)]
    training, validation, held_out = ({shape.number for shape in each} for each in split(shapes))
    assert sorted([*training, *validation, *held_out]) == list(range(226))
    assert held_out == set(range(0, 226, 7)) and validation and not validation & set(EXEMPLARS["chair"])


def test_training_lowers_the_loss_and_what_it_stores_can_be_scored(tmp_path):
    torch.manual_seed(0)
    shapes = [chair(0), chair(1, width=0.6, slats=4)]
    programs = [program_of(shape, tidy=True) for shape in shapes]
    examples, network = (
        make_examples(programs, programs, 4, np.random.default_rng(0)),
        PartDenoiser(PartConfig(32, 1, 2)),
    )
    losses = train(network, examples, Budget(steps=60), 8, 0.02, Rng(torch.device("cpu")))
    assert np.mean(losses[-10:]) < 0.6 * np.mean(losses[:10])
    store_part_model(PartModel(network, examples.turnings, examples.sizes()), tmp_path, "")
    lines = list(score.restoring(PartSampler(load_part_model(tmp_path), torch.device("cpu")), shapes, [chair()], 0))
    assert "over 4 cases" in lines[0] and "the nearest shape: 0.000" in lines[2]
