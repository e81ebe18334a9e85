"""A real backend process, through the client and through a bare socket."""

import socket
import struct
import subprocess
import sys

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gesso.client.backend import Backend
from gesso.programs import environment_for
from gesso_backend.core import framing
from gesso_backend.core.errors import GessoError
from gesso_backend.core.messages import (
    PROTOCOL_VERSION,
    Cancel,
    Cancelled,
    CountRequest,
    Done,
    DownloadRequest,
    Failed,
    Hello,
    Preview,
    Progress,
    Refused,
    Submit,
    Welcome,
)
from gesso_backend.core.progress import Reporter
from gesso_backend.features.texture.spec import TextureOptions
from gesso_backend.server.runner import JobRunner
from tests.support.jobs import events_of, request
from tests.support.launcher import write_launcher
from tests.support.waiting import until


@pytest.fixture(scope="module")
def backend(stand_in_python):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GESSO_PYTHON", stand_in_python)
        backend = Backend()
        ending = events_of(backend, "grey")[-1]
        assert isinstance(ending, Done), ending
        yield backend
        backend.stop()


def listening(backend):
    connections = psutil.Process(backend.process.pid).net_connections()
    return [each.laddr for each in connections if each.status == psutil.CONN_LISTEN]


class Wire:
    def __init__(self, backend, greet=True):
        self.socket, self.decoder = socket.create_connection(listening(backend)[0], timeout=60), framing.Decoder()
        if greet:
            self.send(Hello(PROTOCOL_VERSION, backend.process.secret))
            assert self.receive() == Welcome()

    def send(self, message):
        self.socket.sendall(message if isinstance(message, bytes) else b"".join(framing.encode(message)))

    def receive(self):
        while (message := self.decoder.take()) is None:
            data = self.socket.recv(2**16)
            assert data, "the server hung up"
            self.decoder.feed(data)
        return message

    def next_ending(self):
        while isinstance((report := self.receive()).event, Progress):
            pass
        return report.job, type(report.event)


def test_a_job_reports_progress_and_previews_then_ends_once(backend):
    *news, ending = events_of(backend, "red", previews=True)
    progress = [event for event in news if isinstance(event, Progress)]
    fractions = [event.fraction for event in progress]
    assert fractions == sorted(fractions)
    assert fractions[-1] == pytest.approx(1)
    assert any(event.seconds_left for event in progress)
    assert next(event for event in news if isinstance(event, Preview)).textures[0, 100, 100, 0] == 204
    assert ending.result.tiles[0]["colour"].startswith(b"\x89PNG")
    assert all(isinstance(event, Progress | Preview) for event in news)


def test_it_listens_on_loopback_only_and_its_secret_is_nowhere_to_be_read(backend):
    process = psutil.Process(backend.process.pid)
    assert [address.ip for address in listening(backend)] == ["127.0.0.1"]
    assert backend.process.secret not in f"{process.cmdline()} {process.environ()} {backend.process.log.read_text()}"


@pytest.mark.parametrize(
    ("opening", "cause"),
    [
        (lambda secret: Hello(PROTOCOL_VERSION, "guéss"), "the secret is wrong"),
        (lambda secret: Hello(PROTOCOL_VERSION, None), "the secret is wrong"),
        (lambda secret: Cancel(1), "the secret is wrong"),
        (lambda secret: Hello(PROTOCOL_VERSION + 1, secret), "speaks protocol"),
        (lambda secret: struct.pack("<4sIQ", b"GSSO", 10, 2000), "over the limit"),
        (lambda secret: b"POST / HTTP/1.1\r\n\r\n", "does not speak"),
        (lambda secret: b"", "took too long"),
    ],
)
def test_a_bad_handshake_is_refused_and_the_server_goes_on(backend, opening, cause):
    wire = Wire(backend, greet=False)
    wire.send(opening(backend.process.secret))
    assert cause in wire.receive().cause
    assert wire.socket.recv(1) == b""
    Wire(backend).socket.close()


@pytest.mark.parametrize("message", [struct.pack("<4sIQ", b"GSSO", 10, 2**32), Welcome(), Submit(1, "job")])
def test_a_bad_message_after_the_handshake_is_refused(backend, message):
    wire = Wire(backend)
    wire.send(message)
    assert isinstance(wire.receive(), Refused)


@settings(max_examples=40)
@given(st.data())
def test_the_server_outlives_any_damaged_or_truncated_message(backend, data):
    message = data.draw(st.sampled_from([Submit(1, DownloadRequest(["none"])), Cancel(1), Submit(1, request("oom"))]))
    frame, wire = bytearray(b"".join(framing.encode(message))), Wire(backend)
    frame[data.draw(st.integers(0, len(frame) - 1))] = data.draw(st.integers(0, 255))
    wire.send(bytes(frame[: data.draw(st.none() | st.integers(0, len(frame)))]))
    wire.socket.shutdown(socket.SHUT_WR)
    while wire.socket.recv(2**16):  # until the server hangs up
        pass
    wire.socket.close()
    assert "Unhandled exception" not in backend.process.log.read_text()


def test_jobs_queue_and_cancel_both_while_waiting_and_while_running(backend):
    wire = Wire(backend)
    for job, prompt in enumerate(["endless", "grey", "red", "blue"]):
        wire.send(Submit(job, request(prompt)))
    while wire.receive().event.stage != "Painting":
        pass
    wire.send(Cancel(2))
    assert wire.next_ending() == (2, Cancelled)
    wire.send(Cancel(0))
    assert [wire.next_ending() for _ in range(3)] == [(0, Cancelled), (1, Done), (3, Done)]


def test_a_client_that_leaves_takes_its_jobs_along(backend):
    wire = Wire(backend)
    for job in range(5):  # more than `until` would wait for
        wire.send(Submit(job, request("endless")))
    wire.receive()
    wire.socket.close()
    assert isinstance(events_of(backend, "grey")[-1], Done)


@pytest.mark.parametrize(
    ("prompt", "code"), [("nan", "model"), ("black", "model"), ("oom", "memory"), ("bug", "internal")]
)
def test_a_failure_ends_one_job_only(backend, prompt, code):
    pid = backend.process.pid
    failure = events_of(backend, prompt)[-1]
    assert failure.code == code
    assert "Traceback" not in failure.cause
    assert "Traceback" in backend.process.log.read_text()
    assert isinstance(events_of(backend, "grey")[-1], Done)
    assert backend.process.pid == pid


def test_a_wrong_secret_fails_the_job_in_one_sentence(monkeypatch):
    monkeypatch.delenv("GESSO_PYTHON", raising=False)
    other = Backend()
    _, events = other.submit(request("grey"))
    other.process.secret = "wrong"
    assert until(lambda: events, other)[0].cause == "The backend refused the connection, because the secret is wrong."


def test_the_stand_in_finds_libraries_that_are_only_on_pythonpath(monkeypatch, tmp_path):
    (tmp_path / "elsewhere.py").write_text("")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    python = write_launcher(tmp_path / "launcher", start_up="")
    assert subprocess.run([python, "-c", "import elsewhere"], env=environment_for(python)).returncode == 0


def test_an_interpreter_that_is_absent_or_bare_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("GESSO_PYTHON", str(tmp_path / "bin/python"))
    with pytest.raises(GessoError, match="not a program"):
        Backend().submit(request("grey"))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    assert "lacks the package numpy" in events_of(Backend(), "grey")[-1].cause


def test_a_request_of_no_kind_is_an_error_and_runs_nothing():
    for unknown in (CountRequest(), TextureOptions("moss")):  # the first is for a backend on Ray
        ending = JobRunner().ending(unknown, Reporter())
        assert ending == Failed("protocol", f"The backend knows no request of the kind {type(unknown).__name__}.", "")
