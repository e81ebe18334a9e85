"""Forty small jobs: the memory of all the batch's processes, and what Ray adds to a request."""

import statistics
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

import gesso
from benchmarks import assets
from gesso.client.backend import Backend
from gesso.client.process import Launch
from gesso.jobs import scheduler
from gesso_backend.core import framing
from gesso_backend.features.texture.spec import TextureOptions, TextureRequest

_SMALL: dict[str, Any] = {
    "prompt": "mossy stone",
    "model": "starter",
    "size": 256,
    "views": 1,
    "steps": 1,
    "refine": False,
}


def _family() -> list[psutil.Process]:
    return [psutil.Process(), *psutil.Process().children(recursive=True)]


def _gigabytes() -> float:
    total = 0
    for process in _family():
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total / 1e9


def _forty(folder: Path) -> None:
    props = [assets.SHARED / "assets/meshes" / f"{name}.glb" for name in ("barrel", "spot")]
    batch = gesso.batch([{"input": props[number % 2]} for number in range(40)], folder, wait=False, **_SMALL)
    assert isinstance(batch, gesso.Batch)
    # Memory swings within a job, so each figure is the most during one pair of them.
    most, start, own, blenders = dict[int, float](), time.perf_counter(), time.process_time(), {}
    while not batch.done:
        made = sum(row.file is not None for row in batch.rows)
        most[made] = max(most.get(made, 0), _gigabytes())
        with suppress(psutil.Error):
            for process in (each for each in _family() if "gesso.batching.worker.main" in each.cmdline()):
                blenders[process.pid] = sum(process.cpu_times()[:2]), process.memory_info().rss / 1e9
        time.sleep(0.1)
    print(f"{batch.counts} In {time.perf_counter() - start:.0f} s.")
    print(f"Memory: {max(most[3], most[4]):.2f} GB around job 4, and {max(most[38], most[39]):.2f} GB around job 40")
    cpu, size = sum(each[0] for each in blenders.values()) / 40, max(each[1] for each in blenders.values())
    print(f"For each row: {cpu:.2f} s of a core in a Blender of {size:.2f} GB,", end=" ")
    print(f"and {(time.process_time() - own) / 40:.2f} s in the coordinator, which includes this measuring")


def _seconds_for(backend: Backend, request: TextureRequest) -> float:
    start = time.perf_counter()
    for _ in backend.run(request, quietly=True):
        time.sleep(0.002)
    return time.perf_counter() - start


def _ray_overhead() -> None:
    request = TextureRequest(assets.mesh_of(assets.load("spot")), TextureOptions.from_keywords(**_SMALL, seed=1))
    backends = Backend(), Backend(Launch.on_ray("local", 1))
    try:
        first, *rounds = ([_seconds_for(backend, request) for backend in backends] for _ in range(16))
    finally:
        for backend in backends:
            backend.stop()
    alone, extra = statistics.median(own for own, _ in rounds), sorted(other - own for own, other in rounds)
    megabytes = sum(map(len, framing.encode(request))) / 1e6
    print(f"A request of {megabytes:.1f} MB takes {alone:.2f} s, and on Ray {statistics.median(extra):+.3f} s", end=" ")
    print(f"({extra[0]:+.3f} to {extra[-1]:+.3f}). The first takes {first[0]:.0f} s, and on Ray {first[1]:.0f} s")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        _forty(Path(folder))
    scheduler.shut_down()
    _ray_overhead()
