"""Launching the backend process."""

import importlib.util
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from gesso_backend.core import paths
from gesso_backend.core.errors import Code, GessoError

NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)  # on Windows
_KEPT_LOGS = 10

# Runs this very copy of the backend, whatever the interpreter has installed. Putting its folder on sys.path would bring
# along the wheels of every other Blender extension.
_BOOTSTRAP = """
import importlib.util, sys
spec = importlib.util.spec_from_file_location("gesso_backend", sys.argv.pop(1))
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[spec.name])
try:
    from gesso_backend.server.main import main
except ModuleNotFoundError as error:
    sys.exit(f"{sys.executable} lacks the package {error.name}.")
main()
"""


def interpreter() -> str:
    """The Python for the backend: GESSO_PYTHON, or this one if it has torch."""
    if chosen := os.environ.get("GESSO_PYTHON"):
        if found := shutil.which(str(Path(chosen).expanduser())):
            return found
        raise GessoError(Code.BACKEND, f"GESSO_PYTHON is {chosen}, which is not a program.", "Point it at a Python.")
    if importlib.util.find_spec("torch"):
        return sys.executable
    remedy = "Set GESSO_PYTHON to a Python that has Gesso's backend extra, and restart Blender."
    raise GessoError(Code.BACKEND, "The backend is not set up.", remedy)


class BackendProcess:
    def __init__(self) -> None:
        python = interpreter()
        self.secret = secrets.token_hex(32)
        self._folder = tempfile.TemporaryDirectory(prefix="gesso-")
        self._port_file = Path(self._folder.name, "port")
        try:
            self.log = _new_log()
            with self.log.open("ab") as log:
                self._process = subprocess.Popen(
                    [python, "-P", "-c", _BOOTSTRAP, paths.PACKAGE / "__init__.py", self._port_file],
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    bufsize=0,
                    env=_environment(python),
                    start_new_session=True,  # Ctrl+C in a terminal should cancel the job, not unload the models
                    creationflags=NO_WINDOW,
                )
        except OSError as error:
            raise GessoError(Code.BACKEND, f"The backend could not be started ({error}).") from error
        assert self._process.stdin
        self._lifeline = self._process.stdin
        with suppress(OSError):  # if it has died already, `running` tells
            self._lifeline.write(f"{self.secret}\n".encode())

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def port(self) -> int | None:
        """None until the server listens."""
        return int(self._port_file.read_text()) if self._port_file.exists() else None

    def last_words(self) -> str:
        """The log's last line, if the process gave up by itself before it could answer."""
        lines = self.log.read_text(encoding="utf-8", errors="replace").strip().splitlines()
        return lines[-1][:300] if lines and (self._process.poll() or 0) > 0 else ""

    def forget_port(self) -> None:
        """Once connected, so that nothing is left behind if Blender is killed."""
        self._folder.cleanup()

    def stop(self) -> None:
        self._lifeline.close()
        self._process.kill()
        self.forget_port()
        with suppress(subprocess.TimeoutExpired):  # a GPU driver can hold a process for seconds
            self._process.wait(0.2)


def _environment(python: str) -> dict[str, str]:
    # Spinning threads make torch many times slower whenever Blender wants one of their cores.
    environment = {"OMP_WAIT_POLICY": "PASSIVE", "PYTORCH_ENABLE_MPS_FALLBACK": "1", **os.environ}
    if python != sys.executable:
        for name in ("PYTHONHOME", "PYTHONPATH"):  # they describe Blender's Python
            environment.pop(name, None)
    return environment | {"PYTHONUNBUFFERED": "1", "PYTHONFAULTHANDLER": "1", "TQDM_DISABLE": "1"}


def _new_log() -> Path:
    folder = paths.home() / "logs"
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):  # another Blender may be using or removing the same files
        for old in sorted(folder.glob("backend-*.log"), key=os.path.getmtime)[:-_KEPT_LOGS]:
            old.unlink()
    return folder / f"backend-{os.getpid()}.log"
