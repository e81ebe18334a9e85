"""Importing this makes a backend process time its computing, and store each answer to give it again.

The folder in GESSO_REPLAY holds the answers, by their place in the job, and the seconds that each request took.
"""

import importlib
import os
import time
from pathlib import Path
from typing import Any

from gesso_backend.core import framing, job_kinds

_RUNNERS = dict(job_kinds.runners())


def run(request: object, *arguments: Any) -> Any:
    compute = importlib.import_module(_RUNNERS[type(request)]).run
    folder, start = Path(os.environ["GESSO_REPLAY"]), time.perf_counter()
    name = f"{len(list(folder.glob('*.seconds')))}-{type(request).__name__}"
    if (stored := folder / f"{name}.answer").exists():
        answer = framing.decode(stored.read_bytes())
    else:
        stored.write_bytes(b"".join(framing.encode(answer := compute(request, *arguments))))
    (folder / f"{name}.seconds").write_text(str(time.perf_counter() - start))
    return answer


job_kinds.runners = lambda: dict.fromkeys(_RUNNERS, __name__)  # type: ignore[assignment]
