"""Watching a job from a thread, so that its networks need no hooks to report or to be cancelled."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_stack

from torch.nn.modules.module import register_module_forward_pre_hook

from gesso_backend.core.progress import REPORT_INTERVAL, Reporter

_LOOK_SECONDS = 0.1
_LONGEST_STEP_SECONDS = 3600  # after which a job that is busy, and reports nothing itself, counts as hung too


@contextmanager
def watching(reporter: Reporter) -> Iterator[None]:
    """One step can take minutes, on a processor or while compiling.

    While this thread moves on, its last progress is repeated, which tells the client a slow job from a hung one. Only
    once the job is cancelled do the networks get a hook, which stops them before their next layer.
    """
    job, ended = threading.get_ident(), threading.Event()

    def watch() -> None:
        place = None
        while not reporter.cancelled():
            if ended.wait(_LOOK_SECONDS):
                return
            if REPORT_INTERVAL < reporter.silent_seconds < _LONGEST_STEP_SECONDS:
                before, place = place, [(each.f_code, line) for each, line in walk_stack(sys._current_frames()[job])]
                if place != before:
                    reporter.repeat()
        with register_module_forward_pre_hook(lambda *_: reporter.check_cancelled()):
            ended.wait()

    (thread := threading.Thread(target=watch, name="heartbeat", daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
