"""Gesso beside fair baselines. See docs/performance.md."""

import json
import os
import platform
import tempfile
from pathlib import Path
from typing import Any

import torch

from benchmarks.speed import arithmetic, crowds, geometry, operations, painting, responsiveness, splatting
from gesso_backend.runtime.devices import best_device, describe


def main(json_file: Path | None = None) -> None:
    device = describe(best_device())
    figures: dict[str, Any] = {
        "machine": {"device": device.name, "threads": torch.get_num_threads(), "system": platform.platform()},
        "torch": torch.__version__,
    }
    with tempfile.TemporaryDirectory(prefix="gesso-") as home:
        os.environ.update(GESSO_HOME=home, HF_HUB_CACHE=home)
        for part in (arithmetic, operations, responsiveness, crowds, splatting, geometry, painting):
            for name, value in part.measure().items():
                figures[name] = value
                print(f"{name}: {json.dumps(value)}", flush=True)
            if json_file:
                json_file.write_text(json.dumps(figures, indent=1) + "\n", encoding="utf-8")
