"""Parsing, running and storing programs, and the meshes of their forms."""

import json
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gesso_backend.core.assemblies import contacts, forms, sliders, stored
from gesso_backend.core.assemblies.form_meshes import form_mesh
from gesso_backend.core.assemblies.forms import PartForm
from gesso_backend.core.assemblies.programs import floats
from gesso_backend.core.assemblies.sliders import ShapeSliders
from gesso_backend.core.errors import GessoError
from gesso_backend.features.assemble.parsing import parse, parse_mesh
from tests.support import furniture

chairs = st.builds(
    furniture.chair,
    st.floats(0.4, 0.7),
    st.floats(0.4, 0.6),
    st.floats(0.35, 0.5),
    st.floats(0.8, 1.1),
    st.floats(0.03, 0.05),
    st.integers(3, 5),
)
bookcases = st.builds(
    furniture.bookcase,
    st.floats(0.5, 1.5),
    st.floats(0.25, 0.5),
    st.floats(1, 2.2),
    st.floats(0.015, 0.04),
    st.integers(1, 6),
)
shapes = chairs | bookcases
factors = st.tuples(*[st.floats(*sliders.SIZE_RANGE)] * 3)
pairs = st.tuples(*[st.just(0.0) | st.floats(-0.9, 0.9)] * 2)
turnings = st.just(()) | st.tuples(*[st.floats(0.1, 1)] * len(forms.STATIONS))
part_forms = st.builds(
    PartForm, st.integers(0, 2), st.sampled_from([0, 0.5, 1]), st.floats(0, 1), pairs, pairs, pairs, turnings
)
few = settings(max_examples=30)


def parsed(boxes):
    return parse(furniture.triangles_of(boxes), "")[0]


def contacts_of(program):
    return {*map(tuple, contacts.touching(program, 1e-6))}


@few
@given(shapes, st.randoms())
def test_parsing_and_running_gives_every_box_back_in_any_order(boxes, random):
    random.shuffle(boxes)
    program, order = parse(furniture.triangles_of(boxes), "")
    centres, sizes = sliders.run(program, ShapeSliders(floats(program.size))).boxes()
    assert np.stack([centres, sizes], 1) == pytest.approx(np.array(boxes)[order], abs=1e-6)
    assert len(program.lines) < len(boxes)


@few
@given(shapes, factors, st.floats(0.5, 1.5))
def test_contacts_thickness_and_twins_hold_wherever_the_sliders_are(boxes, factors, thickness):
    program = parsed(boxes)
    edited = sliders.run(program, ShapeSliders(floats(program.size * factors), thickness))
    assert edited.size == pytest.approx(program.size * factors)
    assert contacts_of(edited) >= contacts_of(program)
    for before, after in zip(program.lines, edited.lines, strict=True):
        thin = np.less(before.size, 0.051)
        assert np.array(after.size)[thin] == pytest.approx(np.array(before.size)[thin] * thickness)
        assert (after.mirrored, after.low[0]) == (before.mirrored, pytest.approx(-after.high[0]))


@few
@given(shapes)
def test_it_is_one_piece_at_every_sliders_ends(boxes):
    program = parsed(boxes)
    assert all(contacts.is_one_piece(sliders.run(program, ends), 1e-6) for ends in sliders.extremes(program))


def test_a_chair_gets_its_kind_and_its_names_and_more_slats_spread_between_its_posts():
    program = parsed(furniture.chair())
    names = {name for line in program.lines for name in line.part_names()}
    assert (program.kind, names >= {"seat", "leg.L", "leg.R", "leg2.L", "rail.R"}) == ("chair", True)
    (row,) = sliders.rows(program)
    slats = sliders.run(program, ShapeSliders(floats(program.size), counts={row.name: 7})).line(row.name)
    assert slats.size == pytest.approx(row.line.size)
    assert slats.centres[:, 0] == pytest.approx(np.linspace(-0.185, 0.185, 9)[1:-1], abs=0.015)
    assert "repeated 3 times in X" in stored.as_text(program)


def test_drawers_share_their_height_and_take_their_handles_along():
    fronts = [((0, -0.21, z), (0.56, 0.02, 0.24)) for z in (0.15, 0.4, 0.65)]
    handles = [((0, -0.23, z + 0.05), (0.1, 0.02, 0.015)) for z in (0.15, 0.4, 0.65)]
    program = parsed([((0, 0, 0.4), (0.6, 0.4, 0.8)), *fronts, *handles])
    edited = sliders.run(program, ShapeSliders(floats(program.size), counts={"drawer": 5}))
    drawer, handle = edited.line("drawer"), edited.line("handle")
    assert (drawer.low[2], drawer.high[2], drawer.size[2]) == pytest.approx((0.03, 0.77, 0.14))
    assert handle.centres[:, 2] - drawer.centres[:, 2] == pytest.approx([0.05 * 0.14 / 0.24] * 5)


def test_stout_legs_keep_their_thickness_too():
    legs = [((x, y, 0.2), (0.13, 0.13, 0.4)) for x in (-0.13, 0.13) for y in (-0.13, 0.13)]
    program = parsed([((0, 0, 0.42), (0.4, 0.4, 0.04)), ((0, 0.19, 0.66), (0.4, 0.02, 0.44)), *legs])
    widened = sliders.run(program, ShapeSliders((1.2, 0.4, 0.88)))
    assert max(widened.lines, key=lambda line: len(line.places)).size == pytest.approx((0.13, 0.13, 0.4))


def test_a_book_stays_on_its_shelf():
    boxes = furniture.bookcase()
    program = parsed([*boxes, ((0.1, 0, boxes[4][0][2] + 0.11), (0.04, 0.15, 0.2))])
    assert all(contacts.is_one_piece(sliders.run(program, ends), 1e-6) for ends in sliders.extremes(program))


def test_parts_that_a_file_cut_along_every_edge_are_found_again():
    mesh = furniture.as_mesh(furniture.chair())
    soup = replace(
        mesh, positions=mesh.positions[mesh.triangles.ravel()], triangles=np.arange(mesh.triangles.size).reshape(-1, 3)
    )
    assert (parse_mesh(soup, "")[1] == parse_mesh(mesh, "")[1]).all()


def test_what_floats_or_topples_is_told():
    boxes = furniture.chair()
    assert (contacts.is_one_piece(parsed(boxes)), contacts.stands(parsed(boxes))) == (True, True)
    assert not contacts.stands(parsed([box for box in boxes if box[0][1] >= 0]))
    assert not contacts.is_one_piece(parsed([*boxes, ((0, -0.1, 0.7), (0.1, 0.1, 0.1))]))
    top, legs = parsed(
        [
            ((0, 0, 0.72), (1, 1, 0.04)),
            *(((x, y, 0.35), (0.05, 0.05, 0.7)) for x in (-0.47, 0.47) for y in (-0.47, 0.47)),
        ]
    ).lines
    assert not contacts.is_one_piece(parsed(boxes).with_lines([replace(top, form=PartForm(round=1)), legs]))


def paths_in(value, path=()):
    entries = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [path] * bool(path) + [each for key, entry in entries for each in paths_in(entry, (*path, key))]


PROGRAM = parsed(furniture.chair())
PROGRAM = PROGRAM.with_lines(replace(line, form=PartForm(soft=0.3)) for line in PROGRAM.lines)
TEXT = stored.to_json(PROGRAM)


def test_a_program_survives_storing_and_a_later_format_is_refused():
    assert stored.from_json(TEXT) == PROGRAM
    with pytest.raises(GessoError, match="later Gesso"):
        stored.from_json(TEXT.replace('"format":1', '"format":2'))


@settings(max_examples=300)
@given(
    st.sampled_from(paths_in(json.loads(TEXT))),
    st.sampled_from([float("nan"), -1e9, "__import__('os')", {}, [[]]]),
    st.integers(0, len(TEXT) - 1),
)
def test_a_damaged_program_is_refused(path, junk, length):
    holder = damaged = json.loads(TEXT)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = junk
    for text in (json.dumps(damaged), TEXT[:length]):
        with pytest.raises(GessoError, match="damaged"):
            stored.from_json(text)


@given(part_forms, st.tuples(*[st.floats(0.01, 2)] * 3), st.booleans())
def test_a_forms_mesh_is_closed_faces_out_and_fills_its_box(form, size, hollow):
    mesh = form_mesh(form, np.array(size), hollow)
    edges = Counter(zip(mesh.quads.ravel(), np.roll(mesh.quads, 1, 1).ravel(), strict=True))
    assert all(count == 1 == edges[end, start] for (start, end), count in edges.items())
    assert np.linalg.det(mesh.positions[mesh.triangles]).sum() > 0
    assert np.array([-mesh.positions.min(0), mesh.positions.max(0)]) == pytest.approx(np.array([size, size]) / 2)
    (u, v), (s, t) = (mesh.uvs[:, 2:] - mesh.uvs[:, :2]).transpose(1, 2, 0)
    assert (u * t - v * s > 0).all()  # no face is mirrored in the UV map
