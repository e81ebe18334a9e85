import numpy as np
import torch

from tests.support import rooms, shapes
from tests.support.painting import OracleCache, by_first_word, colours_on, painted, planned, request_for


def box(x, side):
    """Standing on z = 0."""
    half = side / 2
    top = rooms.quad((x - half, -half, side), (side, 0, 0), (0, side, 0))
    return [*rooms.sides(x, 0, side, side, side), top, rooms.quad((x - half, half, 0), (side, 0, 0), (0, -side, 0))]


def of_parts(*parts):
    labels = np.concatenate([np.full(sum(len(each.triangles) for each in part), n) for n, part in enumerate(parts)])
    return rooms.unwrapped([face for part in parts for face in part]), labels.astype(np.int32)


def helmet():
    angles = np.linspace(0.35 * np.pi, np.pi, 16)
    return shapes.lathe(1.1 * np.sin(angles), -1.1 * np.cos(angles))


def uncovering(mesh, labels):
    return [view for view in planned(request_for(mesh, {"labels": labels}))[1].views if view.shown is not None]


def scalp(refine):
    mesh, labels = of_parts([shapes.ball()], [helmet()])
    request = request_for(mesh, {"labels": labels, "prompts": ["blue", "red"], "prompt_of": labels}, refine=refine)
    points, colours = colours_on(mesh, painted(request, models := OracleCache(by_first_word)))
    is_head = torch.tensor(labels, device=colours.device)[points.triangles] == 0
    return colours[is_head & (points.positions[:, 2] > 0)], [view for view, _ in models.oracle.seen], labels


def test_a_head_is_painted_with_its_helmet_left_out():
    colours, views, labels = scalp(refine=True)
    assert (colours[:, 2] > 0.9).float().mean() > 0.99
    without = {view for view in views if view.shown is not None}
    assert 1 <= len(without) <= 6
    assert all(view.shown.tolist() == (labels == 0).tolist() for view in without)


def test_what_stays_unseen_borrows_from_its_own_part():
    colours, views, _ = scalp(refine=False)
    assert all(view.shown is None for view in views)
    assert (colours[:, 2] > 0.9).float().mean() > 0.95


def test_faces_that_lie_flat_against_others_cost_no_views():
    assert uncovering(*of_parts([rooms.floor(3)], box(-0.5, 1), box(0.5, 1))) == []


def test_what_is_buried_in_its_own_part_costs_no_views():
    assert uncovering(*of_parts([shapes.ball(), shapes.ball(0.6)], box(3, 1))) == []
    assert uncovering(*of_parts([shapes.ball()], [shapes.ball(0.6)], box(3, 1)))
