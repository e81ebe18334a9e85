"""Running other programs without blocking."""

import os
import subprocess
import sys
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path
from typing import Any

NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)  # on Windows


def environment_for(program: str | Path) -> dict[str, str]:
    """This process's variables, less what is meant for Blender alone, or for its Python if the program is another."""
    foreign = ("PYTHONHOME", "PYTHONPATH") if str(program) != sys.executable else ()
    variables = {name: value for name, value in os.environ.items() if name not in foreign}
    if _is_blenders_certificates(variables.get("SSL_CERT_FILE", "")):
        del variables["SSL_CERT_FILE"]
    folders = variables.pop("LD_LIBRARY_PATH", "").split(os.pathsep)
    if kept := [folder for folder in folders if folder and not _is_blenders_libraries(folder)]:
        variables["LD_LIBRARY_PATH"] = os.pathsep.join(kept)
    return variables


def _is_blenders_certificates(file: str) -> bool:
    """Official builds name their own bundle, which would replace the system's certificates, and so a studio's."""
    path = Path(os.path.realpath(file))
    return path.match("certifi/cacert.pem") and path.is_relative_to(os.path.realpath(sys.prefix))


def _is_blenders_libraries(folder: str) -> bool:
    """Blender's launcher puts them first, where its SYCL and TBB would shadow those of torch's build for Intel."""
    python = Path(os.path.realpath(sys.prefix))  # in an official build, such as blender/4.5/python
    return python.match("[0-9].[0-9]*/python") and Path(os.path.realpath(folder)) == python.parents[1] / "lib"


def start(
    command: Sequence[str | Path], log: Path, variables: Mapping[str, str], **more: Any
) -> subprocess.Popen[bytes]:
    with log.open("ab") as output:
        return subprocess.Popen(command, stdout=output, stderr=output, env=variables, creationflags=NO_WINDOW, **more)


def start_child(command: Sequence[str], log: Path, variables: Mapping[str, str]) -> subprocess.Popen[bytes]:
    """With a pipe to it, whose end tells it that this process has gone. Ctrl+C in a terminal does not reach it."""
    return start(command, log, variables, stdin=subprocess.PIPE, bufsize=0, start_new_session=True)


def run(
    command: Sequence[str | Path], log: Path, variables: Mapping[str, str], folder: Path | None = None
) -> Generator[None, None, int]:
    """Yields until the program ends, and returns its exit status. Closing it kills the program."""
    process = start(command, log, environment_for(command[0]) | dict(variables), cwd=folder, stdin=subprocess.DEVNULL)
    try:
        while (status := process.poll()) is None:
            yield
        return status
    finally:
        process.kill()
        process.wait()
