"""The Batch tab."""

from gesso.jobs import scheduler
from tests.window.acting import click, shot, until
from tests.window.finding import FOLDER
from tests.window.staging import add_monkey, scene


def batch():
    def states():
        return [str(row.state) for row in scheduler.tasks[scheduler.BATCH].rows]

    scene().gesso_batch.output = str(FOLDER / "Résultats")
    add_monkey()
    scene().gesso.prompt, scene().gesso_material.prompt = "red", "planks"
    scene().gesso.size = scene().gesso_material.size = "512"
    for button in ("+ Material", "+ Paint", "+ Paint", "Remove from the Queue"):
        yield from click(button)
    yield from shot("batch-queue")
    yield from click("Run")
    yield from click("Cancel This Job", nth=1)
    yield from until(lambda: states()[0] == "running")
    yield from shot("batch-2-working")
    yield from until(lambda: not scheduler.busy_with(scheduler.BATCH))
    yield from shot("batch-3-finished")
    assert states() == ["done", "cancelled"]
    yield from click("Retry")
    yield from click("Cancel the Batch")
    yield from click("Close")


PARTS = (batch,)
