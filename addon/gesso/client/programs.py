"""Running other programs without blocking."""

import os
import subprocess
import sys
from collections.abc import Generator, Mapping, Sequence
from pathlib import Path

NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)  # on Windows


def environment_for(program: str | Path) -> dict[str, str]:
    """This process's variables, less those that describe its own Python, if the program is another."""
    foreign = ("PYTHONHOME", "PYTHONPATH") if str(program) != sys.executable else ()
    return {name: value for name, value in os.environ.items() if name not in foreign}


def run(
    command: Sequence[str | Path], log: Path, variables: Mapping[str, str], folder: Path | None = None
) -> Generator[None, None, int]:
    """Yields until the program ends, and returns its exit status. Closing it kills the program."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=environment_for(command[0]) | dict(variables),
            creationflags=NO_WINDOW,
        )
    try:
        while (status := process.poll()) is None:
            yield
        return status
    finally:
        process.kill()
        process.wait()
