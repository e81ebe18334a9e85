"""How long a slider and a sample of furniture take, and the manual's pictures."""

import itertools
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import bpy
import numpy as np
import psutil
import torch
from bpy.types import Object

import gesso
from benchmarks.pictures import contact_sheet, portrait
from gesso import ui
from gesso.features.assemble.record import ShapeRecord
from gesso.scene.io.quiet import quiet
from gesso_backend.core.assemblies.programs import KINDS
from gesso_backend.core.assemblies.sliders import rows
from gesso_backend.core.registry import catalogue
from gesso_backend.features.assemble import proposing
from gesso_backend.models.part_diffusion.checkpoints import load_part_model
from gesso_backend.models.part_diffusion.sampler import PartSampler
from tests.support import furniture, scenes

_CELL = 200  # pixels
_WIDENED_SEED = 4  # which has slats


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as home,
        mock.patch.dict(os.environ, GESSO_HOME=home, GESSO_PYTHON=sys.executable),
    ):
        ui.register()
        try:
            sliders()
            samples()
            pictures(Path("out/furniture"))
        finally:
            ui.unregister()


def sliders() -> None:
    """As the panel moves them, with Blender's update of the scene. No two of the books are alike."""
    rng = np.random.default_rng(0)
    books = [
        ((x, 0, 0.12 + 0.346 * row), (0.03, rng.uniform(0.1, 0.28), 0.1))
        for x in np.linspace(-0.3, 0.3, 14)
        for row in range(3)
    ]
    for name, boxes in (
        ("a chair with 42 slats", furniture.chair(2.4, slats=42)),
        ("a bookcase with 42 books", furniture.bookcase() + books),
    ):
        scenes.reset()
        root, *parts = gesso.assemble(source=furniture.as_object(boxes)).objects

        def move(width: float, root: Object = root) -> None:
            root.gesso_size[0] = width
            bpy.context.view_layer.update()

        moves = (partial(move, width) for width in root.gesso_size[0] * np.linspace(1.01, 2, 40))
        print(f"A slider on {name}, {len(parts)} parts: {_timed(moves, time.process_time)}")


def samples() -> None:
    gesso.assemble("stool")  # which loads the model
    backend = max(psutil.Process().children(recursive=True), key=lambda each: each.memory_info().rss)
    jobs = [partial(gesso.assemble, kind, seed=seed) for kind in KINDS for seed in (1, 2)]
    print(f"A whole job: {_timed(jobs, lambda: time.process_time() + sum(backend.cpu_times()[:2]))}")
    sampler = PartSampler(load_part_model(catalogue.model("starter-parts").paths()["base"]), torch.device("cpu"))
    dozen = [(kind, (None,) * 3) for kind in (*KINDS, "chair", "table")]
    batches = (partial(proposing.sample_programs, sampler, dozen, seed) for seed in range(3))
    print(f"A dozen programs in one batch: {_timed(batches, time.process_time)}")


def _timed(calls: Iterable[Callable[[], Any]], clock: Callable[[], float]) -> str:
    times = []
    for call in calls:
        began = clock()
        call()
        times.append(1000 * (clock() - began))
    return f"median {statistics.median(times):.1f} ms of processor time, at most {max(times):.1f}"


def pictures(folder: Path) -> None:
    """Seeds 1 to 5 of each kind, two kinds to a row, and one chair at five widths."""
    folder.mkdir(parents=True, exist_ok=True)
    cells = []
    for kind, seed in itertools.product(KINDS, range(1, 6)):
        scenes.reset()
        gesso.assemble(kind, seed=seed)
        with quiet():
            cells.append(portrait(_CELL, samples=8))
    contact_sheet(cells, 10).save(folder / "furniture-samples.jpg", quality=85)

    scenes.reset()
    left = 0.0
    for factor in (0.75, 1, 1.6, 2.3, 3):
        root = gesso.assemble("chair", seed=_WIDENED_SEED).objects[0]
        state = ShapeRecord.of(root)
        counts = {
            row.name: round(row.count * factor) for row in rows(state.program) if row.axis == 0 and not row.is_fixed
        }
        gesso.reshape(root, width := state.size[0] * factor, counts=counts)
        root.location.x, left = left + width / 2, left + width + 0.2
    with quiet():
        picture = portrait(1200, (0.25, -1, 0.3), 8)
    picture.crop((0, 400, 1200, 800)).save(folder / "furniture-widths.jpg", quality=85)
    print(f"The pictures are in {folder}")
