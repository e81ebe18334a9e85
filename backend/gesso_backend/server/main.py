"""The backend process.

Its arguments are the file in which to publish its port, how long it may idle (0: for ever), whether to import the
models' libraries at once (1 or 0), and for Ray, the address and the number of workers.

Its parent writes the secret to its standard input, and keeps that pipe open. However the parent ends, the system closes
the pipe, and the backend exits.
"""

import asyncio
import logging
import os
import sys
import threading
from pathlib import Path
from typing import TextIO

from gesso_backend.core.messages import LOOPBACK
from gesso_backend.server.ray.cluster import Cluster
from gesso_backend.server.runner import JobRunner
from gesso_backend.server.session import Session
from gesso_backend.server.worker import Worker


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("gesso_backend").setLevel(logging.INFO)  # not all: the HTTP client would log signed addresses
    parent_pipe = _take_standard_input()
    secret = parent_pipe.readline().strip()
    if not secret:
        sys.exit("The backend needs a secret on its standard input.")
    threading.Thread(target=_exit_when_closed, args=(parent_pipe,), name="lifeline", daemon=True).start()
    port_file, idle_seconds, preload, on_ray = Path(sys.argv[1]), float(sys.argv[2]), sys.argv[3] == "1", sys.argv[4:]
    worker = Cluster(on_ray[0], int(on_ray[1])) if on_ray else Worker(JobRunner(), idle_seconds or None, preload)
    asyncio.run(_listen(worker, secret, port_file))


def _take_standard_input() -> TextIO:
    """On Windows, loading a DLL hangs while another thread is reading descriptor 0, so the pipe moves off it."""
    parent_pipe = os.fdopen(os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    return parent_pipe


def _exit_when_closed(parent_pipe: TextIO) -> None:
    parent_pipe.read()
    os._exit(0)  # at once, even in the middle of a step


async def _listen(worker: Worker | Cluster, secret: str, port_file: Path) -> None:
    server = await asyncio.start_server(lambda *streams: Session(worker, *streams).serve(secret), LOOPBACK, 0)
    partial = port_file.with_suffix(".part")
    partial.write_text(str(server.sockets[0].getsockname()[1]))
    partial.replace(port_file)
    await server.serve_forever()
