"""The artist's cameras, and those that Gesso shows."""

import bpy
import numpy as np
import pytest

import gesso
from gesso.features.texture import expectation
from gesso.jobs import scheduler
from gesso_backend.features.texture.spec import TextureOptions
from tests.support import scenes
from tests.support.scenes import BLUE, RED, add, add_camera, colour, near, paint, pixels, surface_colours


def share_of(colours, expected):
    return (np.abs(colours - expected).max(1) < 6).mean()


@pytest.mark.parametrize("method", ["synced", "sequential", "interlaced"])
def test_what_the_cameras_do_not_see_keeps_its_colour(method):
    """The frame is wider than it is tall, and so shows a band of the front."""
    paint(cube := add(), "blue")
    cameras = [add_camera((0, -3, 0), (90, 0, 0), lens=30), add_camera((0, 0, 5), (0, 0, 0), type="ORTHO")]
    result = paint(cube, cameras=cameras, method=method)
    (x, y, z), colours = (positions := surface_colours(cube))[0].T, positions[1]
    assert share_of(colours[((y < -0.999) & (abs(z) < 0.55) | (z > 0.999)) & (abs(x) < 0.9)], RED) > 0.97
    assert share_of(colours[(abs(z) > 0.75) & (z < 0.9) | (y > -0.9) & (z < 0.9)], BLUE) == 1
    assert result.recipe["options"]["cameras"] == ["Camera", "Camera.001"]
    assert result.notes[0].endswith("kept its colour.")


def test_a_draft_from_a_camera_is_finished_from_it(tmp_path):
    image = scenes.noise_image(tmp_path / "old.png", 96, 96)
    floor = add("plane", material=scenes.textured("Floor", image))
    paint(floor, cameras="location=-1,0,2 ortho_scale=2", takes=1)
    after = pixels(gesso.finish(floor).images[0])
    assert np.array_equal(after[:, 50:], pixels(image)[:, 50:])
    assert share_of(after[8:-8, 4:40].reshape(-1, 3), RED) > 0.99


def test_shown_cameras_paint_all_that_gesso_would_and_can_be_moved():
    monkey = add("monkey", location=(30, 0, 2))
    before, planned = scenes.state()["data"], gesso.plan_cameras(monkey, views=8, refine=False, size=128)
    assert (len(planned.objects), scenes.state()["data"], gesso.takes(monkey)) == (8, before, [])
    assert planned.notes[0].startswith("It would take 8 views, and about ")
    own = paint(monkey, "blue", views=8).notes[0]
    assert paint(monkey, cameras=bpy.data.collections["Gesso Cameras"]).notes[0][:32] == own[:32]
    assert colour(monkey) == near(RED)
    planned.objects[0].location.z += 50
    with pytest.raises(gesso.GessoError, match='The camera "Outside 01" sees nothing'):
        paint(monkey, "bug", cameras=planned.objects)


def test_the_panel_lists_the_cameras_of_a_room_and_paints_from_them(registered):
    room, settings = add(size=3, location=(0, 0, 1.5)), bpy.context.scene.gesso
    room.data.flip_normals()
    settings.prompt, settings.size = "red", "512"
    bpy.ops.gesso.show_cameras()
    cameras = scheduler.jobs[-1].result().objects
    assert {(camera.data.type, round(camera.location.z, 3)) for camera in cameras} == {("PERSP", 1.6)}
    assert ([each.camera for each in settings.cameras], settings.keywords()["cameras"]) == (
        [each.name for each in cameras],
        [],
    )
    bpy.context.scene.camera = cameras[1]
    bpy.ops.gesso.camera_from_view()
    bpy.ops.gesso.generate()
    assert scheduler.jobs[-1].result().recipe["options"]["cameras"] == [cameras[1].name]


@pytest.mark.parametrize(
    ("camera", "message"),
    [("Camra", 'Did you mean "Camera"'), ("Cube", "is not a camera"), ("Wide", "panoramic"), ("lens=0", "above 0")],
)
def test_a_camera_that_cannot_serve_is_refused(camera, message):
    add_camera((0, 0, 5), (0, 0, 0))
    add_camera((0, 0, 5), (0, 0, 0), type="PANO").name = "Wide"
    with pytest.raises(gesso.GessoError, match=message):
        paint(add(), "bug", cameras=[camera])


def test_the_panels_guess_is_near_the_plan_for_a_floor_and_refuses_what_the_job_would():
    floor = add("plane", size=8)
    planned = int(gesso.plan_cameras(floor, density=256).notes[0].split()[3])
    guessed = int(expectation.expected([floor], TextureOptions("any", density=256)).split()[1])
    assert guessed == pytest.approx(planned, rel=0.25)
    with pytest.raises(gesso.GessoError, match="Lower Detail"):
        expectation.expected([floor], TextureOptions("any", size=8192, detail=1))
