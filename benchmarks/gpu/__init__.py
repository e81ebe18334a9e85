"""A short check of a GPU: every kind of job through the real socket, on random weights. See docs/gpu.md.

It runs from a bare checkout, with no Blender and no download.
"""

import sys
from pathlib import Path

sys.path[1:1] = [str(Path(__file__).resolve().parents[2] / folder) for folder in ("addon", "backend")]
