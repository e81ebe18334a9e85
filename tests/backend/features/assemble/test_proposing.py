"""The bundled model's proposals, and what is made of them."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from gesso_backend.core.assemblies import contacts, stored
from gesso_backend.core.assemblies.forms import PartForm
from gesso_backend.core.assemblies.programs import KINDS, floats
from gesso_backend.core.assemblies.proposals import PartProposal
from gesso_backend.core.registry import catalogue
from gesso_backend.features.assemble import proposing
from gesso_backend.features.assemble.parsing import parse
from gesso_backend.models.part_diffusion import tokens
from gesso_backend.models.part_diffusion.checkpoints import load_part_model
from gesso_backend.models.part_diffusion.sampler import PartSampler
from tests.support import furniture

SIZES = [(0.9, 0.85, 0.9), (1.6, 2.1, 1), (1.5, 0.45, 0.5), (1.2, 0.55, 0.9), (0.45, 0.5, 0.9)]
SIZES += [(0.35, 0.35, 1.5), (0.9, 0.3, 1.9), (2.2, 0.9, 0.85), (0.04, 0.04, 0.06), (6, 1.2, 0.75)]


@pytest.fixture(scope="module")
def sampler():
    return PartSampler(load_part_model(catalogue.model("starter-parts").paths()["base"]), torch.device("cpu"))


def chair():
    program = parse(furniture.triangles_of(furniture.chair()), "chair")[0]
    return program.with_lines(replace(line, form=PartForm()) for line in program.lines)


def test_one_batch_gives_every_kind_at_its_exact_size_whole_and_standing(sampler):
    programs = proposing.sample_programs(sampler, [*zip(KINDS, SIZES, strict=True)], 1)
    assert np.array([program.size for program in programs]) == pytest.approx(np.array(SIZES))
    for program in programs:
        assert contacts.is_one_piece(program) and contacts.stands(program)
        assert stored.from_json(stored.to_json(program)) == program
    roles = dict(zip(KINDS, ({line.role for line in program.lines} for program in programs), strict=True))
    assert {"seat", "back", "leg"} <= roles["chair"] and "shade" in roles["lamp"] and "bedding" in roles["bed"]


def test_a_small_gap_is_snapped_shut_and_what_floats_or_topples_is_refused():
    program = chair()

    def outcome(lines):
        return proposing.accepted(PartProposal(floats(program.size), tuple(lines), 0), "chair", (None,) * 3)

    def shortened(line, by):
        return line.spanning(np.add(line.low, (0, by, 0)), np.subtract(line.high, (0, by, 0)), line.size)

    others = [line for line in program.lines if line.name != "rail"]
    assert contacts.is_one_piece(outcome([*others, shortened(program.line("rail"), 0.025)]), 1e-6)
    assert outcome([*others, shortened(program.line("rail"), 0.12)]) is None
    assert outcome(line for line in program.lines if line.name != "leg2") is None


def test_tokens_keep_a_line_to_within_their_bins_and_any_tokens_give_a_valid_one(sampler):
    program, turnings = chair(), sampler.model.turnings
    for line, row in zip(program.lines, tokens.line_tokens(program.lines, program.size, turnings), strict=True):
        again = tokens.line_of(row, program.size, turnings)
        assert (again.role, again.copies, again.mirrored, again.form) == (
            line.role,
            line.copies,
            line.mirrored,
            line.form,
        )
        assert again.centres == pytest.approx(line.centres, abs=0.012)
    for row in np.random.default_rng(0).integers(tokens.BINS, size=(200, tokens.LINE_FIELDS)):
        row[tokens.ROLE], row[tokens.COPIES] = 0, row[tokens.COPIES] % 6
        any_line = program.with_lines([replace(tokens.line_of(row, program.size, turnings), name="arm")])
        assert stored.from_json(stored.to_json(any_line)) == any_line
