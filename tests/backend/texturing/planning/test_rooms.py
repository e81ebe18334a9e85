from dataclasses import replace

import numpy as np
import pytest
import torch

from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.rendering.view import Shot
from gesso_backend.texturing.blending import best_facing
from gesso_backend.texturing.sampling.context import SamplingContext
from tests.support import rooms, shapes
from tests.support.painting import OracleCache, by_first_word, colours_on, painted, planned, psnr, request_for


def pattern(positions):
    """Waves of 0.6 to 1.3 m in the room, with most of the range of sRGB."""
    waves = positions.new_tensor([[31, 9, 14], [-12, 24, 30], [8, -13, 11]])
    return 0.5 + 0.4 * (positions @ waves.T).sin()


def patterned(view, _):
    return view.image(pattern(view.points()[1].positions), 0.5)


def plan_of(mesh, **given):
    return planned(request_for(mesh, given))[1]


@pytest.mark.parametrize("doorway", [False, True])
def test_a_room_is_seen_squarely_from_upright_cameras_at_eye_height(doorway):
    subject, plan = planned(request_for(rooms.room(doorway)[0]))
    share = (best_facing(plan.views, subject.surface.sample_points(20_000)) > np.cos(np.radians(70))).float().mean()
    print(f"{share:.1%} at under 70 degrees, in {plan.count} views")
    assert share >= 0.95
    for camera in (view.camera.to_scene("", subject.surface.frame) for view in plan.views):
        assert (camera.matrix[2, 3], camera.matrix[2, 0], 36 / camera.span) == pytest.approx((1.6, 0, 24), abs=1e-4)


@pytest.mark.parametrize(
    ("method", "doorway"),
    [
        ("synced", True),
        pytest.param("synced", False, marks=pytest.mark.slow),
        pytest.param("sequential", True, marks=pytest.mark.slow),
        pytest.param("interlaced", True, marks=pytest.mark.slow),
    ],
)
def test_an_oracles_texture_comes_back(method, doorway):
    mesh = rooms.room(doorway)[0]
    request = request_for(mesh, size=1024, method=method, detail=0)
    points, colours = colours_on(mesh, painted(request, OracleCache(patterned, stride=1)), 20_000)
    print(f"{psnr(colours, pattern(points.positions)):.1f} dB")
    assert psnr(colours, pattern(points.positions)) >= 35


def test_each_part_gets_its_own_prompt():
    mesh, parts = rooms.room(doorway=True)
    given = {"prompts": ["red", "green", "blue"], "prompt_of": parts, "labels": parts}
    points, colours = colours_on(mesh, painted(request_for(mesh, given), OracleCache(by_first_word, stride=4)))
    own = torch.tensor(parts, device=colours.device).long()[points.triangles]
    shares = [float((colours[own == part, part] > 0.8).float().mean()) for part in range(3)]
    print(shares)
    assert min(shares) >= 0.9


def test_solid_walls_are_painted_from_both_sides_and_only_the_outside_has_a_front():
    outside, inside = plan_of(rooms.room(thick=True)[0]).groups
    settings = catalogue.able_to(ModelTask.VIEW_DENOISER)["sdxl"].settings
    context = SamplingContext(None, settings, "a tavern", "auto", torch.Generator(), Reporter())
    assert context.prompt_for(outside[0]) == "a tavern, front view, even diffuse lighting, plain grey background"
    assert {context.prompt_for(view) for view in inside} == {"a tavern, interior, even diffuse lighting"}
    assert {context.negative_prompt_for(view) for view in inside} == {settings.negative_prompt}


@pytest.mark.parametrize(("scale", "unit", "thick"), [(100, 0.01, False), (0.05, 1, True)])
def test_a_room_in_centimetres_and_a_model_of_one_are_rooms(scale, unit, thick):
    plan = plan_of(rooms.room(scale=scale, thick=thick)[0], unit=unit)
    assert 15 < sum(view.shot == Shot.INTERIOR for view in plan.views) < 30


def test_the_gap_under_a_second_floor_is_no_room():
    mesh = shapes.join(rooms.room(thick=True)[0], shapes.moved(rooms.floor(5.9), 0, 0, 0.02))
    assert sum(view.shot == Shot.INTERIOR for view in plan_of(mesh).views) < 30


def test_a_mug_and_a_box_that_is_inside_out_are_no_rooms():
    cup = shapes.cup()
    for mesh in (replace(cup, normals=-cup.normals), cup, rooms.room(scale=0.1)[0]):
        assert {view.shot for view in plan_of(mesh).views} == {Shot.OBJECT}
