"""For scripts inside the window. They ask __main__.py for real clicks, keys and screenshots by printing."""

import time
import traceback

import bpy

from gesso.jobs import scheduler

WINDOW = bpy.context.window_manager.windows[0]


def say(*words):
    print(*words, sep="\t", flush=True)


def view():
    return next(area for area in WINDOW.screen.areas if area.width > 600 and area.height > 400)


def click(down, across=0.4):
    """Down from the top of the sidebar in pixels, and across it as a share."""
    sidebar = next(region for region in view().regions if region.type == "UI")
    x, y = sidebar.x + int(across * sidebar.width), WINDOW.height - (sidebar.y + sidebar.height) + down
    say("INPUT", "mousemove", x - 3, y, "sleep", 0.5, "mousemove", x, y, "sleep", 0.5, "click", 1)
    yield 2


def press(*keys):
    say("INPUT", "mousemove", 500, 500, "sleep", 0.5, "key", *keys)
    yield 2


def shot(name):
    yield 1
    say("SHOT", name)
    yield 1.5


def until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        assert not any(job.error and not (job.held or job.cancelled) for job in scheduler.jobs), scheduler.jobs[
            -1
        ].error
        yield 0.05


def operate(name, /, **properties):
    with bpy.context.temp_override(window=WINDOW, area=view()):
        getattr(bpy.ops.gesso, name)(**properties)
    yield 1


def finished():
    yield from until(lambda: scheduler.jobs and not scheduler.jobs[-1].active, 400)
    yield 12  # for a software renderer to compile the materials


def open_sidebar():
    view().spaces.active.show_region_ui = True
    yield 2
    next(region for region in view().regions if region.type == "UI").active_panel_category = "Gesso"
    view().tag_redraw()
    yield 1


def play(*parts):
    """From a timer. Each part yields how many seconds to wait."""

    def script():
        try:
            for part in parts:
                yield from part()
                say("ok", part.__name__)
            say("PASSED")
        except Exception:  # noqa: BLE001 - a timer that raises just stops
            traceback.print_exc()
            say("FAILED")

    steps = script()
    bpy.app.timers.register(lambda: next(steps, None), first_interval=2, persistent=True)
