"""A backend that crashes, hangs, idles or loses its Blender, and its memory over many jobs."""

import itertools
import subprocess
import sys

import psutil
import pytest

from gesso.client import backend as client
from gesso.client.backend import Backend
from gesso.client.process import Launch
from gesso_backend.core.messages import Done, Failed, Progress
from gesso_backend.features.texture.spec import TextureOptions, TextureRequest
from tests.support import random_models, shapes
from tests.support.jobs import events_of, request
from tests.support.launcher import write_launcher
from tests.support.waiting import gone, until

QUICK_PLANS = "import gesso_backend.texturing.planning.outside as planning; planning._CANDIDATES = 8"


@pytest.fixture(scope="module")
def backend(stand_in_python):
    backend = Backend(Launch(stand_in_python))
    yield backend
    backend.stop()


def ending(backend, events):
    return until(lambda: events and isinstance(events[-1], Done | Failed) and events[-1], backend)


def painting(backend, prompt):
    number, events = backend.submit(request(prompt))
    until(lambda: any(isinstance(event, Progress) and event.stage == "Painting" for event in events), backend)
    return number, events


@pytest.mark.parametrize(("prompt", "cause"), [("crash", "The backend crashed."), ("lost", "The GPU failed")])
def test_a_crash_fails_its_job_and_the_queue_goes_on(backend, prompt, cause):
    *doomed, queued = (backend.submit(request(each))[1] for each in (*[prompt] * (1 + (prompt == "lost")), "grey"))
    pid = backend.process.pid
    assert all(ending(backend, each).cause.startswith(cause) for each in doomed)
    assert isinstance(ending(backend, queued), Done)
    assert gone(pid)


def test_a_hung_job_fails(backend, monkeypatch):
    _, events = painting(backend, "hang")
    monkeypatch.setattr(client, "SILENCE_SECONDS", 1)
    assert "gave no sign of life" in ending(backend, events).cause
    assert backend.process is None


def test_cancel_ends_a_job_that_does_not_listen_and_spares_the_next(backend, monkeypatch):
    monkeypatch.setattr(client, "CANCEL_SECONDS", 1)
    number, _ = painting(backend, "hang")
    backend.cancel(number)
    assert isinstance(events_of(backend, "grey")[-1], Done)


def test_a_backend_that_is_killed_while_idle_costs_no_job(backend):
    events_of(backend, "grey")
    psutil.Process(backend.process.pid).kill()
    assert isinstance(events_of(backend, "grey")[-1], Done)


def test_two_backends_share_a_home_and_an_idle_one_leaves(backend, stand_in_python):
    other = Backend(Launch(stand_in_python, idle_minutes=0.03))
    (_, ours), (_, theirs) = backend.submit(request("red")), other.submit(request("blue"))
    pid = other.process.pid
    assert other.process.log != backend.process.log
    assert ending(other, theirs).result.tiles != ending(backend, ours).result.tiles
    until(lambda: gone(pid))  # with no poll, as when Blender is left alone
    assert backend.running


def test_the_backend_exits_when_its_parent_is_killed_in_mid_job(stand_in_python):
    script = f"""
import time
from gesso.client.backend import Backend
from gesso.client.process import Launch
from tests.support.jobs import request
backend = Backend(Launch({stand_in_python!r}))
for news in backend.run(request("hang")):
    if news and news.stage == "Painting":
        print(backend.process.pid, flush=True)
    time.sleep(0.01)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        pid = int(parent.stdout.readline())
        parent.kill()
    assert until(lambda: gone(pid))


@pytest.mark.slow
def test_memory_does_not_grow_over_twenty_mixed_jobs(home, tmp_path):
    """With the real loaders and networks, and changes of model and cancellations among the jobs."""
    random_models.install_small("sd15")
    backend, sizes = Backend(Launch(write_launcher(tmp_path / "venv", QUICK_PLANS))), []
    kinds = itertools.cycle([("sd15", "synced", 64), ("starter", "synced", 512), ("starter", "sequential", 256)])
    try:
        for job, (model, method, size) in enumerate(itertools.islice(kinds, 20), 1):
            views = 1 if model == "sd15" else 2
            options = TextureOptions(
                "red brick", model, size, views=views, steps=2, method=method, refine=False, guidance=1
            )
            number, events = backend.submit(TextureRequest(shapes.ball(), options, previews=True))
            if job in (4, 7, 11, 13, 16):
                until(lambda events=events: any(getattr(each, "stage", "") == "Painting" for each in events), backend)
                backend.cancel(number)
                until(lambda: not backend.busy, backend)
            else:
                assert isinstance(ending(backend, events), Done)
            sizes.append(psutil.Process(backend.process.pid).memory_info().rss / 1e6)
    finally:
        backend.stop()
    print(f"MB after each job: {[round(size) for size in sizes]}")
    assert max(sizes[2:]) < 1.05 * sizes[1]
