"""Keeping the 3D views and the preferences in step with the jobs and tasks."""

from collections.abc import Iterable, Iterator

import bpy
from bpy.types import Area

from gesso.jobs import scheduler
from gesso.jobs.job import Job

_shown: dict[tuple[str, str], object] = {}
_awaited: dict[Job, int] = {}  # the address of the view in which each was asked for


def reveal_when_done(job: Job, area: Area) -> None:
    """In Solid view the paint would seem to vanish with the preview, so that view goes to Material Preview."""
    _awaited[job] = area.as_pointer()


def update(everything: bool = False) -> None:
    """Redraws only the regions that changed, since drawing competes with the backend for the GPU."""
    jobs, tasks = scheduler.jobs, [(task.active, task.status) for task in scheduler.tasks.values()]
    contents = {
        ("VIEW_3D", "UI"): [[(job.active, job.error, job.status) for job in jobs], tasks],
        ("VIEW_3D", "WINDOW"): [(job.active, id(job.preview)) for job in jobs],
        ("PREFERENCES", "WINDOW"): [scheduler.backend.busy, tasks],
    }
    for area in _areas():
        for region in area.regions:
            place = (area.type, region.type)
            if place in contents and (everything or contents[place] != _shown.get(place)):
                region.tag_redraw()
    _shown.update(contents)

    for job in [job for job in _awaited if not job.steps]:
        address = _awaited.pop(job)
        if job.outcome:
            show_materials(area for area in _areas() if area.as_pointer() == address)


def show_materials(areas: Iterable[Area]) -> None:
    for shading in (area.spaces.active.shading for area in areas if area.type == "VIEW_3D"):
        if shading.type == "WIREFRAME" or (shading.type == "SOLID" and shading.color_type != "TEXTURE"):
            shading.type = "MATERIAL"


def _areas() -> Iterator[Area]:
    return (area for window in bpy.context.window_manager.windows for area in window.screen.areas)
