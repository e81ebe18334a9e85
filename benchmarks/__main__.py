import importlib
import sys

from benchmarks.assets import SHARED

BENCHMARKS = ("baking", "coverage", "methods", "memory", "gallery", "sculptures", "splats")

if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
    sys.exit(f"There is no benchmark named {unknown.pop()}. Choose from {', '.join(BENCHMARKS)}.")
if not SHARED.is_dir():
    sys.exit(f"The benchmarks need the test meshes, in {SHARED / 'assets/meshes'}.")
for name in sys.argv[1:] or BENCHMARKS:
    print(f"\n== {name}", flush=True)
    importlib.import_module(f"benchmarks.{name}").main()
