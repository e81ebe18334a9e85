"""Importing this gives the real server small views, and unless GESSO_DEVICE is set, a simulated CUDA card."""

import os

import pytest

from gesso_backend.server.runner import JobRunner
from tests.support.accelerator import running
from tests.support.accelerator.mode import Accelerator, Card
from tests.support.small_views import shrink_views

_GPU, _ending = Accelerator("cuda", [Card()]), JobRunner.ending


def _simulated_ending(*arguments):
    with running(_GPU):
        return _ending(*arguments)


shrink_views(pytest.MonkeyPatch())
if not os.environ.get("GESSO_DEVICE"):
    JobRunner.ending = _simulated_ending
