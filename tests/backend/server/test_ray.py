"""A real local Ray cluster, with the real starter."""

from contextlib import suppress

import psutil
import pytest

import gesso
from gesso.jobs import scheduler
from gesso.scene.shading import materials
from tests.support import files, scenes
from tests.support.batches import QUICK, write_prop
from tests.support.waiting import gone, until

pytest.importorskip("ray")


def texture_of(file):
    return scenes.pixels(materials.colour_source(files.read(file)[0].active_material)[0])


def descendants():
    return psutil.Process().children(recursive=True)


def ray_workers():
    found = []
    for process in descendants():
        with suppress(psutil.Error):
            found += [process] * process.cmdline()[0].startswith("ray::RemoteWorker")
    return found


def test_two_workers_paint_what_one_backend_does_though_one_is_killed(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # which decides the order of sums
    write_prop(tmp_path / "prop.glb")
    jobs = [{"input": tmp_path / "prop.glb", "prompt": "mossy stone", "seed": seed} for seed in range(3)]
    batch = gesso.batch(jobs, tmp_path / "ray", wait=False, ray="local", workers=2, steps=2, **QUICK)
    until(
        lambda: batch.done or sum(row.status.stage not in ("Waiting", "Opening", "Queued") for row in batch.rows) == 2
    )
    workers, cluster = ray_workers(), descendants()
    assert len(workers) == 2, batch.error
    listening = [each.laddr.ip for process in cluster for each in process.net_connections() if each.status == "LISTEN"]
    assert {address.removeprefix("::ffff:") for address in listening} <= {"127.0.0.1", "::1"}
    workers[0].kill()
    on_ray = batch.result()
    until(lambda: all(gone(each.pid) for each in cluster))

    try:
        alone = gesso.batch(jobs, tmp_path / "alone", steps=2, **QUICK)
    finally:
        scheduler.shut_down()
    assert (on_ray.errors, len(alone.files)) == ({}, 3)
    for ours, theirs in zip(on_ray.files, alone.files, strict=True):
        assert (texture_of(ours) == texture_of(theirs)).all()
    assert (texture_of(alone.files[0]) != texture_of(alone.files[1])).any()
