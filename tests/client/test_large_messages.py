"""Jobs and results at the limits of one message."""

import numpy as np
import pytest

from gesso.client.backend import Backend
from gesso.client.process import Launch
from gesso_backend.core import framing
from gesso_backend.core.data import MAX_TEXELS
from gesso_backend.core.messages import Done, Failed
from gesso_backend.features.texture.spec import TextureOptions, TextureRequest
from tests.support import shapes
from tests.support.launcher import write_launcher
from tests.support.waiting import until

# A backend whose jobs send their reference picture back as often as they have steps, in messages of up to 16 MB.
ECHO = (
    "import gesso_backend.server.runner as runner, gesso_backend.features.texture.spec as spec; "
    "import gesso_backend.core.framing as framing; framing.MAX_FRAME_BYTES = 2**24; "
    "runner.JobRunner.run = lambda self, job, reporter, result=spec.TextureResult: "
    "result([{'colour': job.reference}] * job.options.steps, {}, [])"
)
PICTURE = np.random.default_rng(0).bytes(3 * 2**20 + 5)


@pytest.fixture
def backend(home, tmp_path):
    backend = Backend(Launch(write_launcher(tmp_path / "venv", ECHO)))
    yield backend
    backend.stop()


def endings(backend, *jobs):
    """Of jobs that are queued together, each as its picture and the number of copies to come back."""
    requests = [TextureRequest(shapes.wall(), TextureOptions("a", steps=count), reference=file) for file, count in jobs]
    queues = [backend.submit(request)[1] for request in requests]
    pid = backend.process.pid
    until(lambda: all(events and isinstance(events[-1], Done | Failed) for events in queues), backend)
    assert backend.process.pid == pid
    return [events[-1] for events in queues]


def test_a_result_over_the_limit_ends_its_job_and_the_next_arrives_whole(backend):
    refused, done = endings(backend, (PICTURE, 6), (PICTURE, 5))
    assert refused.cause.startswith("The result is too large")
    assert [sheet["colour"] == PICTURE for sheet in done.result.tiles] == [True] * 5


def test_a_job_over_the_limit_is_refused_before_it_starts_and_spares_the_others(backend, monkeypatch):
    monkeypatch.setattr(framing, "MAX_REQUEST_BYTES", len(PICTURE))
    before, refused, after = endings(backend, (b"a", 1), (PICTURE, 1), (b"b", 1))
    assert (refused.code, refused.cause.startswith("The job is too large")) == ("input", True)
    assert [each.result.tiles for each in (before, after)] == [[{"colour": b"a"}], [{"colour": b"b"}]]


def test_the_largest_job_that_is_allowed_has_a_result_that_fits():
    """With five RGBA maps that do not compress. A float map comes back only where one as large was sent."""
    assert MAX_TEXELS * 5 * 4 * 1.01 + framing.MAX_REQUEST_BYTES < framing.MAX_FRAME_BYTES
