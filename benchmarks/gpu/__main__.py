import argparse
import io
import itertools
import json
import os
import sys
import tempfile
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from PIL import Image

from benchmarks.gpu import requests, weights
from benchmarks.gpu.running import DONE, backend_with, timed
from gesso.client.backend import Backend
from gesso_backend.core.data import COLOUR
from gesso_backend.core.messages import ProbeRequest
from gesso_backend.features.texture.spec import TextureResult

_CAPS = {
    "under 8 GB": {"GESSO_MEMORY_GB": "8"},
    "under 8 GB, prefetching": {"GESSO_MEMORY_GB": "8", "GESSO_PREFETCH": "1"},
    "under 4 GB": {"GESSO_MEMORY_GB": "4"},
}
_PATHS = {"plain": {}, "with CUDA graphs": {"GESSO_CUDA_GRAPHS": "1"}, "compiled": {"GESSO_COMPILE": "1"}}
_ON_EACH_PATH = ("texture, sdxl", "texture, sequential", "mesh, trellis")
_CAP_SHARE = 1 / 10  # of the time, for each cap
_SPARE_SECONDS = 15  # for deleting the weights
# Mean levels of 255. Random weights have no limit, since nothing says how much they should magnify rounding.
_MOST_DIFFERENCE = {"precision, starter": 3.0}


class Check:
    """Its report is written again after every job, so that a run that is cut short leaves what it found."""

    def __init__(self, small: bool, file: Path) -> None:
        self._small, self._file = small, file
        self._start = time.monotonic() - (time.time() - psutil.Process().create_time())
        self._report: dict[str, Any] = {"small": small, "jobs": {}, "difference_from_cpu": {}, "problems": []}

    def run(self, seconds: float) -> list[str]:
        """Returns the problems."""
        weights.install(self._small)
        self._report["seconds_to_set_up"] = round(time.monotonic() - self._start, 1)
        end, for_a_cap = self._start + seconds - _SPARE_SECONDS, _CAP_SHARE * seconds
        deadline = end - len(_CAPS) * for_a_cap
        compared = requests.compared_with_the_processor(self._small)
        with backend_with() as backend:
            if probe := self._job("probe", backend, ProbeRequest(), deadline):
                self._report |= {"device": asdict(probe.device), "details": probe.details}
            painted = {name: self._job(name, backend, request, deadline) for name, request in compared.items()}
            for name, request in requests.every_kind(self._small).items():
                self._job(name, backend, request, deadline)
        for name, variables in _CAPS.items():
            with backend_with(**variables) as backend:
                limit = min(time.monotonic() + for_a_cap, end)
                self._job(f"texture, {name}", backend, requests.under_a_cap(self._small), limit)
        with backend_with(GESSO_DEVICE="cpu") as backend:
            for name, request in compared.items():
                self._compare(name, painted[name], self._job(f"{name}, on the CPU", backend, request, end))
        self._write()
        return self._report["problems"]

    def compare_paths(self, seconds: float) -> list[str]:
        """Each job runs twice, and the second time is warm. Returns the problems."""
        weights.install(self._small)
        end, every, plain = self._start + seconds - _SPARE_SECONDS, requests.every_kind(self._small), None
        for path, variables in _PATHS.items():
            with backend_with(**variables) as backend:
                for name, turn in itertools.product(_ON_EACH_PATH, ("cold", "warm")):
                    result = self._job(f"{name}, {path}, {turn}", backend, every[name], end)
                    if result and (name, turn) == (_ON_EACH_PATH[0], "warm"):
                        plain = plain or result
                        self._report.setdefault("difference_from_plain", {})[path] = _difference(plain, result)
        self._write()
        return self._report["problems"]

    def _job(self, name: str, backend: Backend, request: object, deadline: float) -> Any:
        timing, result = timed(backend, request, deadline)
        peak = "" if timing.peak_gb is None else f", {timing.peak_gb} GB"
        print(f"{name}: {timing.ending}, {timing.seconds} s{peak}", flush=True)
        self._report["jobs"][name] = asdict(timing)
        if timing.ending != DONE:
            self._report["problems"].append(f"{name}: {timing.ending}")
        self._write()
        return result

    def _compare(self, name: str, on_gpu: TextureResult | None, on_cpu: TextureResult | None) -> None:
        if not (on_gpu and on_cpu):
            return
        difference = _difference(on_gpu, on_cpu)
        print(f"{name}: differs from the CPU by {difference} of 255")
        self._report["difference_from_cpu"][name] = difference
        if difference > _MOST_DIFFERENCE.get(name, np.inf):
            self._report["problems"].append(f"{name}: differs from the CPU by {difference} of 255")

    def _write(self) -> None:
        self._report["seconds"] = round(time.monotonic() - self._start, 1)
        self._file.write_text(json.dumps(self._report, indent=1) + "\n")


def _difference(*results: TextureResult) -> float:
    """In mean levels of 255."""
    first, second = (np.array(Image.open(io.BytesIO(bytes(each.tiles[0][COLOUR]))), float) for each in results)
    return round(float(np.abs(first - second).mean()), 3)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description="Runs every kind of job on the GPU.")
    parser.add_argument("--small", action="store_true", help="small networks and few steps")
    parser.add_argument("--paths", action="store_true", help="only time CUDA graphs and compiling, beside neither")
    parser.add_argument("--minutes", type=float, default=8, help="end within this time (default: 8)")
    parser.add_argument("--json", type=Path, default="out/gpu.json", metavar="FILE", help="default: %(default)s")
    arguments = parser.parse_args()
    arguments.json.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="gesso-gpu-", ignore_cleanup_errors=True) as folder:
        os.environ.update(GESSO_HOME=folder, HF_HUB_CACHE=f"{folder}/hub")
        check = Check(arguments.small, arguments.json)
        problems = (check.compare_paths if arguments.paths else check.run)(60 * arguments.minutes)
    print(f"Wrote {arguments.json}")
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
