"""For scripts inside the window: clicks, keys and screenshots. Each is a generator that yields seconds to wait."""

import time
import traceback
from contextlib import contextmanager
from math import radians
from pathlib import Path

import bpy
from mathutils import Euler

from gesso.jobs import scheduler
from tests.window import finding

clicked = set()  # operators and menus
_pointer = [0, 0]


def say(*words):
    print(*words, sep="\t", flush=True)


def window():
    """The one in front."""
    return bpy.context.window_manager.windows[-1]


def view():
    return max(window().screen.areas, key=lambda area: area.width * area.height)


def region(kind):
    return next(each for each in view().regions if each.type == kind)


def in_view():
    return bpy.context.temp_override(window=window(), area=view(), region=region("WINDOW"))


def look(distance, location, degrees=(70, 0, 35)):
    region_3d = view().spaces.active.region_3d
    region_3d.view_distance, region_3d.view_location = distance, location
    region_3d.view_rotation = Euler([*map(radians, degrees)]).to_quaternion()


def settle():
    """Between two calls of a timer, Blender handles its events and draws."""
    for _ in range(3):
        yield 0.02


def redraw():
    for each in view().regions:
        if each.type == "UI" or view().type == "PREFERENCES":
            each.tag_redraw()
    yield from settle()


def move(x, y):
    """From the window's bottom left."""
    _pointer[:] = int(x), int(y)
    for step in (2, 0):
        window().event_simulate("MOUSEMOVE", "NOTHING", x=_pointer[0] - step, y=_pointer[1])
        yield 0.02


def move_into(kind, across=0.4, up=0.5):
    place = region(kind)
    yield from move(place.x + across * place.width, place.y + up * place.height)


def key(name, values=("PRESS", "RELEASE"), **more):
    for value in values:
        window().event_simulate(name, value, x=_pointer[0], y=_pointer[1], **more)
        more.pop("unicode", None)
    yield from settle()


def press(name, **modifiers):
    """Over the viewport."""
    yield from move_into("WINDOW")
    yield from key(name, **modifiers)


def type_text(text, end="RET"):
    for letter in text:
        for value, more in (("PRESS", {"unicode": letter}), ("RELEASE", {})):
            window().event_simulate("A", value, x=_pointer[0], y=_pointer[1], **more)
    yield from key(end) if end else settle()


def drag(points):
    yield from move(*points[0])
    yield from key("LEFTMOUSE", ["PRESS"])
    for point in points[1:]:
        yield from move(*point)
    yield from key("LEFTMOUSE", ["RELEASE"])


def brush_stroke(across, up):
    """To the right, from that place in the viewport. Debian's Blender comes without brushes, so it may need one."""
    if not bpy.context.tool_settings.image_paint.brush:
        bpy.data.brushes.new("Draw", mode="TEXTURE_PAINT").asset_mark()
        yield 2  # for the list of assets
        with in_view():
            bpy.ops.brush.asset_activate(asset_library_type="LOCAL", relative_asset_identifier="Brush/Draw")
    place = region("WINDOW")
    yield from drag([(place.x + across * place.width + step, place.y + up * place.height) for step in (0, 20, 40, 60)])


def want(name):
    finding.wanted = name
    finding.marked.clear()


def find(name, tries=8):
    """Where the buttons of that name are. The name of a section is "> " and its title."""
    want(name)
    for _ in range(tries):
        yield from redraw()
        if found := _in_window(finding.marked_pixels()):
            return found
    return []


def _in_window(pixels):
    return [(x - window().x, len(pixels) - 1 - y - window().y) for x, y in finding.centres(pixels)]


def click(name, *items, nth=0, scroll=False):
    """A button, which must be on the screen unless it may `scroll`, and then the items of the menus that it opens."""
    for _ in range(12 if scroll else 1):
        if found := (yield from find(name, 2 if scroll else 8)):
            break
        yield from wheel("WHEELDOWNMOUSE", 4) if scroll else ()
    assert len(found) > nth, f"{name} is not on the screen, or is disabled"
    clicked.update(finding.marked)
    yield from move(*found[nth])
    yield from choose("LEFTMOUSE", *items)


def choose(opening_key, *items, **modifiers):
    """Presses a key where the pointer is, and goes through the menus that it opens."""
    for item in (*items, None):
        before = finding.marked_pixels()  # a menu is never drawn again, so it keeps its marker
        want(item)
        yield from key(opening_key, **modifiers)
        if not item:
            break
        yield from until(lambda: _in_window(finding.marked_pixels() & ~before), 20, item)  # noqa: B023
        clicked.update(finding.marked)
        place = _in_window(finding.marked_pixels() & ~before)[0]
        want(None)
        yield from move(*place)
        opening_key, modifiers = "LEFTMOUSE", {}
    yield from redraw()


def wheel(direction, notches):
    yield from move_into(
        "WINDOW" if view().type == "PREFERENCES" else "UI", 0.02, 0.9
    )  # below the panels, it would zoom
    yield from key(direction, ["PRESS"] * notches)


def section(title):
    """Opens or closes it."""
    yield from scroll_up()
    yield from click(f"> {title}", scroll=True)
    yield 0.4  # it slides


def scroll_up():
    yield from wheel("WHEELUPMOUSE", 60)


def fill(name, text, end="RET", **finding_it):
    yield from click(name, **finding_it)
    yield from key("A", ctrl=True)
    yield from type_text(text, end)


def browse(path):
    """In the file browser that a click has opened. A folder is given as one that exists."""
    yield from until(lambda: view().type == "FILE_BROWSER" and view().spaces.active.params, 20)
    path, chosen = Path(path), view().spaces.active.params
    chosen.directory = bytes(path if path.is_dir() else path.parent) + b"/"
    if not path.is_dir():
        chosen.filename = path.name
    yield from settle()
    yield from press("RET")
    yield from until(lambda: view().type != "FILE_BROWSER", 20)
    yield from redraw()


def drop(path, kind="UI"):
    """What Blender does with a file that is dropped on that region."""
    yield from move_into(kind)
    with bpy.context.temp_override(window=window(), area=view(), region=region(kind)):
        bpy.ops.wm.drop_import_file("INVOKE_DEFAULT", directory=str(path.parent), files=[{"name": path.name}])
    yield from settle()
    if kind == "UI":  # where Blender also offers an image empty, in a menu
        yield from key("U")
    yield from redraw()


def shot(name):
    want(None)
    yield from redraw()
    yield 0.2
    pixels, file = finding.screen(), finding.FOLDER / f"{name}.ppm"
    file.write_bytes(b"P6 %d %d 255\n" % pixels.shape[1::-1] + pixels.tobytes())
    say("SHOT", file)


def until(condition, seconds=400, what="it"):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"{what} never came"
        yield 0.05


@contextmanager
def paused():
    """The job stays as it is, so that even a quick one can be seen at work."""
    tick, scheduler.tick = scheduler.tick, lambda: None
    try:
        yield
    finally:
        scheduler.tick = tick


def working(name, fraction=0.2):
    job = scheduler.jobs[-1]
    yield from until(lambda: job.status.fraction > fraction or not job.active)
    with paused():
        yield from shot(name)


def finished():
    job = scheduler.jobs[-1]
    yield from until(lambda: not job.active, 1200)
    assert job.outcome, job.error
    yield from drawn()


def drawn():
    """With its materials, and with the pointer off the buttons."""
    yield from move_into("WINDOW", 0.1, 0.2)
    yield from redraw()
    yield from until(lambda: not bpy.app.is_job_running("SHADER_COMPILATION"))
    yield from settle()


def open_sidebar():
    """By the Add menu, as an artist may."""
    bpy.context.scene.eevee.taa_samples = 2  # which a software renderer draws sooner
    yield from move_into("WINDOW")
    yield from choose("A", "Gesso", "Mesh...", shift=True)
    yield from until(lambda: region("UI").active_panel_category == "Gesso", 20)
    yield from click("texture")


def play(*parts):
    """From a timer."""

    def script():
        try:
            finding.install()
            for part in parts:
                yield from part()
                say("ok", part.__name__)
            say("PASSED")
        except Exception:  # noqa: BLE001 - a timer that raises just stops
            traceback.print_exc()
            yield from shot("failed")
            say("FAILED")

    steps = script()
    bpy.app.timers.register(lambda: next(steps, None), first_interval=2, persistent=True)
