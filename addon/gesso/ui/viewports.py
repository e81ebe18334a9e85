"""Keeping the 3D views in step with the jobs."""

from collections.abc import Iterator

import bpy
from bpy.types import Area

from gesso.jobs import scheduler
from gesso.jobs.job import Job, State

_shown: dict[str, object] = {}
_awaited: dict[Job, int] = {}  # the address of the view in which each was asked for


def reveal_when_done(job: Job, area: Area) -> None:
    """In Solid view the paint would seem to vanish with the preview, so that view goes to Material Preview."""
    _awaited[job] = area.as_pointer()


def update() -> None:
    """Redraws only the regions that changed, since drawing competes with the backend for the GPU."""
    jobs = scheduler.jobs
    contents = {
        "UI": [(job.state, job.status) for job in jobs],
        "WINDOW": [(job.state, id(job.preview)) for job in jobs],
    }
    for area in _views():
        for region in area.regions:
            if contents.get(region.type) != _shown.get(region.type):
                region.tag_redraw()
    _shown.update(contents)

    for job in [job for job in _awaited if not job.work]:
        address = _awaited.pop(job)
        for shading in [area.spaces.active.shading for area in _views() if area.as_pointer() == address]:
            hides_textures = shading.type == "WIREFRAME" or (
                shading.type == "SOLID" and shading.color_type != "TEXTURE"
            )
            if job.state == State.DONE and hides_textures:
                shading.type = "MATERIAL"


def _views() -> Iterator[Area]:
    windows = bpy.context.window_manager.windows
    return (area for window in windows for area in window.screen.areas if area.type == "VIEW_3D")
