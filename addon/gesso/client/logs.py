"""The logs of the processes that Gesso starts."""

import os
import secrets
import time
from contextlib import suppress
from pathlib import Path

from gesso_backend.core import paths

_KEPT = 10  # of each kind


def folder() -> Path:
    return paths.home() / "logs"


def new(kind: str) -> Path:
    folder().mkdir(parents=True, exist_ok=True)
    with suppress(OSError):  # another Blender may be using or removing the same files
        for old in sorted(folder().glob(f"{kind}-*-*-*.log"), key=os.path.getmtime)[:-_KEPT]:
            old.unlink()
    return folder() / f"{kind}-{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}.log"


def last_lines(log: Path, count: int) -> list[str]:
    with suppress(OSError):
        return log.read_text(encoding="utf-8", errors="replace").strip().splitlines()[-count:]
    return []
