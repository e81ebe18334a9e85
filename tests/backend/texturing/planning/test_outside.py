import pytest
import torch

from gesso_backend.texturing.planning.outside import Planner
from gesso_backend.texturing.sampling.context import direction_words
from tests.support import shapes


def best_facing(surface, views):
    points = surface.points(*surface.sample_by_area(5000))
    best = torch.zeros(len(points), device=surface.device)
    for view in views:
        visibility = view.project_visible(points)
        best[visibility.index] = best[visibility.index].maximum(visibility.facing)
    return best


def test_a_ball_is_well_seen_all_round_with_no_close_up():
    surface = shapes.surface(shapes.ball())
    planner = Planner(surface, 128)
    views = planner.whole_views(None)
    words = [direction_words(view.camera).split()[0] for view in views]
    assert words[:6] == ["front", "back", "side", "side", "top", "bottom"]
    assert len(views) == 8
    assert best_facing(surface, views).min() > 0.45
    assert planner.close_ups() == []


@pytest.mark.parametrize("count", [1, 4, 14])
def test_a_chosen_number_of_views_is_kept_and_none_repeats(count):
    assert len({view.camera for view in Planner(shapes.surface(shapes.ball()), 64).whole_views(count)}) == count


def test_later_views_go_where_the_first_six_missed():
    surface = shapes.surface(shapes.cup())
    planner = Planner(surface, 128)
    views = planner.whole_views(None)
    assert (best_facing(surface, views[:6]) > 0).float().mean() < 0.8
    assert all(view.camera.elevation > 20 for view in views[6:])
    assert (best_facing(surface, views + planner.close_ups()) > 0).float().mean() > 0.97


def test_an_enclosed_part_is_reported_and_not_chased():
    planner = Planner(shapes.surface(shapes.join(shapes.ball(), shapes.ball(0.5))), 128)
    planner.whole_views(None)
    assert planner.close_ups() == []
    assert planner.visible_share == pytest.approx(0.8, abs=0.01)


def test_things_far_apart_each_get_close_ups():
    surface = shapes.surface(shapes.join(shapes.ball(), shapes.moved(shapes.ball(), 200, 0, 0)))
    planner = Planner(surface, 128)
    planner.whole_views(None)
    close_ups = planner.close_ups()
    assert all(view.camera.width < 0.15 for view in close_ups)
    assert (best_facing(surface, close_ups) > 0).float().mean() > 0.95
