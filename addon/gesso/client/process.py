"""Launching the backend process."""

import importlib.util
import os
import re
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gesso.client import logs
from gesso.client.setup import uv
from gesso.client.setup.environment import Environment
from gesso.programs import environment_for, start_child
from gesso_backend.core import imports, paths
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import Option

IDLE_MINUTES = 10
_LOG_LINES = 1000  # room for the stacks of all threads after a fatal error

_BOOTSTRAP = """
try:
    from gesso_backend.server.main import main
except Exception as error:
    import traceback
    from gesso_backend.core.imports import problem
    traceback.print_exc()
    sys.exit(f"{sys.executable} {problem(error)}.")
main()
"""


@dataclass(frozen=True)
class Launch:
    python: str | None = None  # None: see `interpreter`
    online: bool = False
    idle_minutes: float = IDLE_MINUTES  # 0: it stays until Blender quits
    ray: str = ""  # a cluster's address, or "local"
    workers: int = 0  # on Ray. 0: one for each GPU

    @classmethod
    def on_ray(cls, address: str | None, workers: int | None) -> "Launch":
        workers = Option("Workers", int, None, "", (1, 1024)).checked(workers)
        if workers and not address:
            raise GessoError(Code.OPTION, "Several workers need Ray.", 'Give its address too, or "local".')
        return cls(ray=Option("Ray's address", str, "", "").checked(address or ""), workers=workers or 0)


def outside_interpreter() -> str | None:
    """A Python that the user keeps: GESSO_PYTHON, or the one into which pip has put both Gesso and torch."""
    if chosen := os.environ.get("GESSO_PYTHON"):
        if found := shutil.which(str(Path(chosen).expanduser())):
            return found
        raise GessoError(Code.BACKEND, f"GESSO_PYTHON is {chosen}, which is not a program.", "Point it at a Python.")
    # A torch that an extension can see is some other add-on's.
    return sys.executable if not uv.bundled() and importlib.util.find_spec("torch") else None


def interpreter() -> str:
    """The Python for the backend. Raises SetupNeeded if Gesso's own is needed and is not ready."""
    if python := outside_interpreter():
        return python
    environment = Environment()
    if problem := environment.problem():
        raise problem
    return str(environment.python)


class BackendProcess:
    def __init__(self, launch: Launch, preload: bool = False) -> None:
        python = launch.python or interpreter()
        self.secret = secrets.token_hex(32)
        self._folder = tempfile.TemporaryDirectory(prefix="gesso-")
        self._port_file = Path(self._folder.name, "port")
        on_ray = (launch.ray, launch.workers) if launch.ray else ()
        arguments = map(str, (self._port_file, 60 * launch.idle_minutes, int(preload), *on_ray))
        try:
            self.log = logs.new("backend")
            command = [python, "-P", "-c", paths.import_shim() + _BOOTSTRAP, *arguments]
            self._process = start_child(command, self.log, _environment(python, launch.online))
        except OSError as error:
            raise GessoError(Code.BACKEND, f"The backend could not be started ({error}).") from error
        assert self._process.stdin
        self._parent_pipe = self._process.stdin
        with suppress(OSError):  # if it has died already, `running` tells
            self._parent_pipe.write(f"{self.secret}\n".encode())

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def port(self) -> int | None:
        """None until the server listens."""
        return int(self._port_file.read_text()) if self._port_file.exists() else None

    def exit_error(self, answered: bool) -> GessoError:
        """Why the process has gone, as far as its exit status and its log tell."""
        with suppress(subprocess.TimeoutExpired):  # its socket closes a moment before it ends
            self._process.wait(0.1)
        status = self._process.returncode or 0
        if sys.platform != "win32" and status == -signal.SIGKILL:
            cause = "The backend was killed, as the system does when memory runs out."
            return GessoError(Code.BACKEND, cause, "Close other programs, or choose a smaller model or size.")
        lines = logs.last_lines(self.log, _LOG_LINES)
        if not answered:
            remedy = "Check GESSO_PYTHON." if os.environ.get("GESSO_PYTHON") else "Click Repair in Gesso's preferences."
            cause = f"The backend could not start: {_start_up_failure(lines, status).rstrip('.')}."
            return GessoError(Code.BACKEND, cause, f"{remedy} The log is {self.log}.")
        cause = f"The backend crashed ({fatal})." if (fatal := _fatal_error(lines)) else "The backend crashed."
        return GessoError(Code.BACKEND, cause, f"Try again; if it recurs, see {self.log}.")

    def forget_port(self) -> None:
        """Once connected, so that nothing is left behind if Blender is killed."""
        self._folder.cleanup()

    def stop(self) -> None:
        if sys.platform != "win32" and self.running:
            with suppress(OSError):  # with all that it started, since Ray's agents would stay for another minute
                os.killpg(self.pid, signal.SIGKILL)
        self._process.kill()
        self._parent_pipe.close()
        self.forget_port()
        with suppress(subprocess.TimeoutExpired):  # a GPU driver can hold a process for seconds
            self._process.wait(0.2)


def _start_up_failure(lines: list[str], status: int) -> str:
    """From the log's lines and the exit status."""
    if "Unknown option: -P" in lines:
        return "its Python is older than 3.11"
    if reason := _fatal_error(lines) or "".join(lines[-1:]):
        return reason[:500]
    return f"it ended with the status {status:#x}" if status > 255 else f"it ended with the status {status}"


def _fatal_error(lines: list[str]) -> str:
    """As the interpreter reports one, such as "Illegal instruction", with the package that was running. Or nothing."""
    log = "\n".join(lines)
    if not (match := re.match(r"(?s).*(?:Fatal Python error|Windows fatal exception): ([^\n]+)(.*)", log)):
        return ""
    package = imports.package_in(match[2].partition("Current thread")[2].partition("\n\n")[0])
    return f"{match[1]}, in the package {package}" if package else match[1]


def _environment(python: str, online: bool) -> dict[str, str]:
    # Spinning threads make torch many times slower whenever Blender wants one of their cores.
    defaults = {"OMP_WAIT_POLICY": "PASSIVE", "PYTORCH_ENABLE_MPS_FALLBACK": "1"}
    defaults["MALLOC_ARENA_MAX"] = "1"  # glibc gives back little of what lies in a thread's own arena
    defaults["MIOPEN_FIND_MODE"] = "FAST"  # else ROCm tries out its kernels for each new shape, for up to half an hour
    defaults["TORCH_DISABLE_NATIVE_JIT"] = "1"  # torch would send a few products to Triton, which needs a C compiler
    fixed = ["PYTHONUNBUFFERED", "PYTHONFAULTHANDLER", "TQDM_DISABLE", "HF_HUB_DISABLE_TELEMETRY"]
    return defaults | environment_for(python) | dict.fromkeys(fixed if online else [*fixed, "HF_HUB_OFFLINE"], "1")
