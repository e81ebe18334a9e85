import math

import pytest

from gesso_backend.geometry import remeshing
from gesso_backend.geometry.open_surfaces import remesh_open
from tests.support.raw_meshes import ball, edge_uses, joined, patch


def area(mesh):
    return float(mesh.area_vectors().norm(dim=1).sum())


def volume(mesh):
    return float((mesh.area_vectors() * mesh.positions[mesh.triangles[:, 0]]).sum() / 3)


def test_a_solid_comes_out_closed_and_wound_outwards_without_its_inner_shell(monkeypatch):
    monkeypatch.setattr(remeshing, "_TRIANGLES_AT_ONCE", 3000)
    clean = remesh_open(joined(ball(1, 60), ball(0.7, 30)))
    assert edge_uses(clean.triangles) == (0, 0)
    assert volume(clean) == pytest.approx(4 / 3 * math.pi, rel=0.02)
    assert clean.positions.norm(dim=1).min() > 0.98


SHEETS = {
    "bowl": ball(1, 50, share=0.5),
    "cloth": patch(lambda u, v: (u, v, 0.06 * (9 * u).sin() * (7 * v).cos()), 50),
    "level square": patch(lambda u, v: (u, v, 0 * u), 20),
    "crossed leaves": joined(
        patch(lambda u, v: (u - 0.5, 0.3 * u - 0.15, v), 20), patch(lambda u, v: (0 * u, u - 0.5, v), 20)
    ),
}


@pytest.mark.parametrize("name", SHEETS)
def test_a_sheet_stays_one_open_layer(name):
    clean = remesh_open(SHEETS[name])
    borders, clashes = edge_uses(clean.triangles)
    assert (borders > 100, clashes) == (True, 0)
    assert area(clean) == pytest.approx(area(SHEETS[name]), rel=0.08)
    if name != "crossed leaves":  # Euler's number, which is 1 for a disc, and one less for each hole
        assert len(clean.positions) - (3 * len(clean.triangles) + borders) / 2 + len(clean.triangles) == 1
    if name == "bowl":
        assert ((clean.normals() * clean.positions).sum(1) > 0).float().mean() > 0.99


def test_a_leaf_on_a_solid_is_one_layer_and_the_solid_stays_whole():
    leaf = patch(lambda u, v: (0.4 + u, 0.5 * v - 0.25, 0.2 * u * u), 30)
    clean = remesh_open(joined(ball(0.5, 40), leaf))
    centres, areas = clean.positions[clean.triangles].mean(1), clean.area_vectors().norm(dim=1)
    given = leaf.area_vectors().norm(dim=1)[leaf.positions[leaf.triangles].mean(1)[:, 0] > 0.6].sum()
    assert float(areas[centres[:, 0] > 0.6].sum() / given) == pytest.approx(1, abs=0.1)
    assert float(areas[(centres.norm(dim=1) - 0.5).abs() < 0.01].sum()) == pytest.approx(math.pi, rel=0.03)
