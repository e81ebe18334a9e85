"""Files of many pieces, from a server on loopback that misbehaves."""

import hashlib
import itertools
import random

import pytest

from gesso_backend.core.errors import GessoError
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.runtime import hub, partial_files
from gesso_backend.runtime.partial_files import CONNECTIONS, PartialFile
from tests.support.servers import Storage

PIECE = 2**15
DATA = random.Random(0).randbytes(20 * PIECE + 123)


@pytest.fixture
def storage(monkeypatch):
    with Storage({"/weights": DATA}) as storage:
        monkeypatch.setattr(hub, "_url", lambda *_: f"{storage.url}/weights")
        monkeypatch.setattr(hub.constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(partial_files, "PIECE_BYTES", PIECE)
        yield storage


@pytest.fixture
def file(home):
    (source,) = catalogue.model("moge2").sources
    file = PartialFile(hub.Remote(source, source.files[0], len(DATA), hashlib.sha256(DATA).hexdigest()))
    source.staging_dir.mkdir(parents=True)
    file.part.touch()
    return file


def piece(file, number):
    return file.part.with_suffix(f".{number * PIECE}.part")


def assert_completes(file):
    """With nothing left beside the part, and every byte counted once."""
    events = []
    (reporter := Reporter(events.append)).expect(2 * len(DATA), file.arrived)
    file.complete(reporter)
    reporter.advance(0)
    assert (list(file.part.parent.iterdir()), events[-1].fraction) == ([file.part], 0.5)
    assert file.part.read_bytes() == DATA


def test_connections_that_are_open_together_are_cancelled_and_lose_nothing(storage, file, monkeypatch):
    monkeypatch.setattr(hub, "STALL_SECONDS", 1)
    storage.faults = itertools.repeat("stall half way")

    def pieces_asked_for():
        return len({headers["Range"].partition("-")[2] for *_, headers in [*storage.seen]})

    with pytest.raises(GessoError, match="cancelled"):
        file.complete(Reporter(cancelled=lambda: pieces_asked_for() >= CONNECTIONS))
    # None is whole, so none had freed its connection when the last one began.
    assert pieces_asked_for() == CONNECTIONS
    assert max(each.stat().st_size for each in file.part.parent.glob(f"{file.part.stem}*.part")) < PIECE
    assert len(file.remote.source.stored([file.remote.name])) >= CONNECTIONS, "removing the model would find them"
    storage.faults, storage.sent, held = iter(()), 0, file.arrived
    assert_completes(file)
    assert storage.sent == len(DATA) - held < len(DATA) - PIECE


@pytest.mark.parametrize("seed", range(8))
def test_it_goes_on_from_wherever_a_process_was_killed(storage, file, seed):
    """Even while a piece was joining the part, or from a part that one connection had left."""
    chance = random.Random(seed)
    file.part.write_bytes(DATA[: [0, PIECE, len(DATA), *chance.sample(range(len(DATA)), 5)][seed]])
    for number in chance.sample(range(1, 21), 10):
        piece(file, number).write_bytes(DATA[number * PIECE :][: chance.choice([0, 1000, PIECE])])
    held = file.arrived
    assert_completes(file)
    assert storage.sent == len(DATA) - held


def test_pieces_that_are_cut_off_are_resumed(storage, file):
    storage.faults = iter(["drop"] * 3 + [None] * 9 + ["drop"] * 2)
    assert_completes(file)
    assert storage.sent == len(DATA)


def test_a_server_that_ignores_ranges_gets_one_connection(storage, file):
    file.part.write_bytes(DATA[:1000])
    piece(file, 3).write_bytes(DATA[3 * PIECE :][:500])
    storage.faults = itertools.repeat("no ranges")
    assert_completes(file)
