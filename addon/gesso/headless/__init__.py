"""Calling one of Gesso's functions in a background Blender, without blocking this one.

Arguments and results are pickled, as `multiprocessing` does, in a private folder that only the two processes use.
"""

import math
import os
import sys
import tempfile
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from gesso.headless import child
from gesso.programs import start_child
from gesso_backend.core import paths
from gesso_backend.core.errors import Code, GessoError

Serve = Callable[[Any], Generator[None, None, Any]]

_ENTRY = Path(__file__).with_name("entry.py")


class Blender:
    def __init__(self, program: str) -> None:
        """`program` is Blender's, or empty for this Python's bpy module. All that it leaves behind is in one folder."""
        self._temporary = tempfile.TemporaryDirectory(prefix="gesso-", ignore_cleanup_errors=True)
        self.folder = folder = Path(self._temporary.name)
        blender = [program, "--background", "--factory-startup", "--python"] if program else [sys.executable, "-P"]
        roots = [str(_ENTRY.parents[2]), str(paths.PACKAGE.parent)]  # of the two packages
        temporary = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(folder))
        variables = os.environ | paths.separate_blender_profile(folder) | temporary
        self._process = start_child([*blender, str(_ENTRY), "--", *roots, str(folder)], folder / "log", variables)

    @property
    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def call(
        self, function: str, arguments: Sequence[object], serve: Serve | None = None, minutes: float = math.inf
    ) -> Generator[None, None, Any]:
        """Returns what "module:function" returned, or the GessoError that it raised. Raises one if Blender fails.

        `serve` answers its `child.ask`. The `minutes` do not count that time, or any in which the machine sleeps.
        """
        self._send((function, arguments))
        waited, ticked = 0.0, time.monotonic()
        while True:
            waited, ticked = waited + min(time.monotonic() - ticked, 1), time.monotonic()
            if (self.folder / child.TO_PARENT).exists():
                if not isinstance(message := child.take(self.folder / child.TO_PARENT), child.Question):
                    return message
                assert serve
                try:
                    self._send((yield from serve(message.value)))
                except GessoError as error:
                    self._send(error)
            elif waited > 60 * minutes:
                cause = f"The background Blender did not finish in {minutes} minutes, and was ended."
                raise GessoError(Code.INTERNAL, cause, "See whether the input opens in Blender.")
            elif self._process.poll() is not None:
                said = self.log.strip().rpartition("\n")[2]
                cause = f"The background Blender crashed, or ran out of memory ({said[-200:] or 'no reason given'})."
                raise GessoError(Code.INTERNAL, cause, "See whether the input opens in Blender.")
            yield

    def close(self) -> None:
        with self._process:
            self._process.kill()
        self._temporary.cleanup()

    def _send(self, message: object) -> None:
        """It waits on its standard input, whose end also tells it that this process has gone."""
        assert self._process.stdin
        child.put(message, self.folder / child.TO_CHILD)
        with suppress(OSError):  # if it has died, `call` finds out
            self._process.stdin.write(b"\n")


def call_once(program: str, function: Callable[..., Any], *arguments: object) -> Generator[None, None, Any]:
    """In a Blender of its own, which closing this ends. Returns None if it fails, and prints that Blender's log."""
    with closing(Blender(program)) as blender:
        with suppress(GessoError):
            result = yield from blender.call(f"{function.__module__}:{function.__name__}", arguments)
            if not isinstance(result, GessoError):
                return result
        print(blender.log, file=sys.stderr)
    return None
