"""From a raw mesh with mixed winding to a clean one of 50,000 triangles, at a tenth of the size and at full size.

It is a bumpy ball with an inner shell, and a sheet that hangs from it. Each size runs in a process of its own, since
the peak memory is that of the process. `python -m benchmarks.raw_meshes FACES` runs one size.
"""

import os
import resource
import subprocess
import sys
import time

import bpy  # noqa: F401 - without which there is no bmesh
import torch

from gesso.features.mesh.decimation import decimated
from gesso_backend.features.mesh.spec import MeshOptions
from gesso_backend.geometry.fragments import pieces_of
from gesso_backend.geometry.open_surfaces import remesh_open
from tests.support.raw_meshes import ball, edge_uses, joined, patch

_BUDGET = 50_000


def main() -> None:
    for faces in (2_000_000, 20_000_000):
        subprocess.run([sys.executable, "-m", "benchmarks.raw_meshes", str(faces)], check=True)


def _measure(faces: int) -> None:
    outer, inner, sheet = (round((share * faces / 2) ** 0.5) for share in (0.6, 0.3, 0.1))
    cloth = patch(lambda u, v: (0.3 + 0.3 * u, 0.6 * v - 0.3, 0.02 * (20 * v).sin() - 0.3 * u * u), sheet)
    raw = joined(ball(0.4, outer, bumps=0.05), ball(0.3, inner), cloth)
    start = _clocks()
    pieces_of(dense := remesh_open(raw))
    start = _report(f"{len(raw.triangles):,} faces cleaned to {len(dense.triangles):,}", start)
    mesh = decimated(dense.to_numpy(), MeshOptions("any", triangles=_BUDGET))[1]
    _report(f"Decimated to {len(mesh.triangles):,} and unwrapped", start)
    borders, clashes = edge_uses(torch.tensor(mesh.triangles))
    print(f"{borders:,} border edges, and {clashes} that are not manifold or not wound alike", flush=True)


def _clocks() -> tuple[float, float]:
    return time.perf_counter(), time.process_time()


def _report(what: str, start: tuple[float, float]) -> tuple[float, float]:
    wall, processor = (now - then for now, then in zip(_clocks(), start, strict=True))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    print(f"{what}: {wall:.0f} s, {processor:.0f} s of processor time, {peak:.1f} GB at most so far", flush=True)
    return _clocks()


if __name__ == "__main__":
    _measure(int(sys.argv[1]))
    os._exit(0)  # bpy hangs at exit
