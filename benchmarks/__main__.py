import argparse
import importlib
import sys
from pathlib import Path

from benchmarks.assets import SHARED

OTHERS = (
    "trellis",
    "trellis2",
    "trellis_operations",
    "raw_meshes",
    "batches",
    "interfaces",
    "splats",
    "baking",
    "exports",
    "coverage",
    "surfaces",
    "methods",
    "convergence",
    "voxelising",
    "memory",
    "offloading",
    "gallery",
    "shapes",
    "materials",
    "relief",
    "towns",
    "rooms",
    "furniture",
)

parser = argparse.ArgumentParser(prog="python build.py bench")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"speed, which is the default, or {', '.join(OTHERS)}")
parser.add_argument("--json", type=Path, metavar="FILE", help="write the figures of speed")
arguments = parser.parse_args()
if unknown := set(arguments.names) - {"speed", *OTHERS}:
    parser.error(f"there is no benchmark named {unknown.pop()}")
if not SHARED.is_dir():
    sys.exit(f"The benchmarks need the test meshes, in {SHARED / 'assets/meshes'}.")
for name in arguments.names or ["speed"]:
    print(f"\n== {name}", flush=True)
    importlib.import_module(f"benchmarks.{name}").main(*([arguments.json] if name == "speed" else []))
