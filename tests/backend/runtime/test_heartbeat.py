"""A slow step is told from a hang, and can be cancelled, by a thread."""

import time

import pytest
import torch

from gesso_backend.core.errors import GessoError
from gesso_backend.core.messages import Progress
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.runtime import heartbeat
from gesso_backend.runtime.model_cache import ModelCache
from tests.support.painting import paint
from tests.support.waiting import until


@pytest.fixture
def events(monkeypatch):
    monkeypatch.setattr(heartbeat, "REPORT_INTERVAL", 0)
    monkeypatch.setattr(heartbeat, "_LOOK_SECONDS", 0.005)
    return []


def test_a_step_that_moves_on_repeats_its_progress(events):
    (reporter := Reporter(events.append)).stage("Painting")
    with heartbeat.watching(reporter):
        for _ in range(1000):
            time.sleep(0.02)
            time.sleep(0.02)  # another line, and so a sign of life
            if len(events) > 5:
                break
    assert events[:6] == [Progress("Painting")] * 6


def test_one_that_is_stuck_in_a_call_falls_silent(events):
    (reporter := Reporter(events.append)).stage("Painting")
    with heartbeat.watching(reporter):
        time.sleep(0.5)  # a hundred looks
    assert len(events) < 5


def test_so_does_one_that_goes_on_for_ever(events, monkeypatch):
    monkeypatch.setattr(heartbeat, "_LONGEST_STEP_SECONDS", 0)
    (reporter := Reporter(events.append)).stage("Painting")
    with heartbeat.watching(reporter):
        for _ in range(5):
            time.sleep(0.02)
            time.sleep(0.02)
    assert len(events) == 1


def test_cancel_takes_effect_inside_a_step_and_leaves_no_hook():
    models, seen, hooks = ModelCache(), [], torch.nn.modules.module._global_forward_pre_hooks
    unet = models.get(catalogue.model("starter")).unet
    unet.conv_in.register_forward_hook(lambda *_: seen.append("began") or (until(lambda: hooks) and None))
    unet.conv_out.register_forward_hook(lambda *_: seen.append("ended"))
    reporter = Reporter(cancelled=lambda: bool(seen))
    with pytest.raises(GessoError, match="cancelled"), heartbeat.watching(reporter):
        paint(models, reporter=reporter)
    assert (seen, len(hooks)) == (["began"], 0)
