"""Every feature through the panel's operator, Python, the shell and a batch, on a small and a large input.

    python -m benchmarks.interfaces [FEATURE ...] [--size small|large] [--recompute]

The backend computes the same whichever interface asks, and that is most of a job. So it computes each job once, for the
shell. The other interfaces then get those answers from a real backend process, unless `--recompute` is given. All
options are at their defaults, but for the seed and the models. It downloads the starter's two encoders, of 180 MB.
"""

import argparse
import atexit
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import bpy

import gesso
from benchmarks import made_inputs
from benchmarks.speed.timing import seconds
from gesso import ui
from gesso.api.feature import features
from gesso.client import library
from gesso.client.task import POLL_SECONDS, Task
from gesso.jobs import scheduler
from gesso.scene.io.quiet import quiet
from gesso.ui.properties import settings_for
from gesso_backend.core import job_kinds
from gesso_backend.core.messages import ProbeRequest
from tests.support import random_models, random_moge
from tests.support.launcher import write_launcher

Keywords = Mapping[str, Any]


@dataclass(frozen=True)
class TimedFeature:
    kind: str
    operator: str  # in bpy.ops.gesso
    cases: Mapping[str, Keywords]  # by size: the options, and the "input". A value in `INPUTS` stands for that file
    common: Keywords = field(default_factory=dict)
    install: Callable[[], object] = lambda: None  # its models
    caveat: str = ""  # on the backend's time


def _download_encoders() -> None:
    for name in ("minilm", "dinov2-small"):
        Task(library.download(name)).result()


INPUTS: dict[str, Callable[[Path], None]] = {
    "2,000 triangles.glb": partial(made_inputs.gourd, triangles=2000, texture_size=512),
    "500,000 triangles.glb": partial(made_inputs.gourd, triangles=500_000, texture_size=4096),
    "0.3 megapixels.jpg": partial(made_inputs.toadstool, width=640, height=480),
    "12 megapixels.jpg": partial(made_inputs.toadstool, width=4000, height=3000),
    "14 m², 26 triangles.glb": partial(made_inputs.room, side=3.8, subdivisions=0),
    "100 m², 90,000 triangles.glb": partial(made_inputs.room, side=10, subdivisions=6),
    "34 boards, 418,000 triangles.glb": partial(made_inputs.bookcase, shelves=30, subdivisions=5),
}
_FEW, _MANY, _SNAP, _PHOTO, _BEDROOM, _HALL, _BOOKCASE = INPUTS
_MESHES = {"small": {"input": _FEW}, "large": {"input": _MANY}}
_PICTURES = {"small": {"image": _SNAP}, "large": {"image": _PHOTO}}
_DECALS = {size: _MESHES[size] | _PICTURES[size] for size in _MESHES}
_STARTER = {"model": "starter"}

FEATURES = (
    TimedFeature("texture", "generate", _MESHES, {"prompt": "rusty iron", **_STARTER}),
    TimedFeature("project", "project", _DECALS, {"camera": made_inputs.CAMERA}),
    TimedFeature("material", "generate_material", _PICTURES | {"small": {"prompt": "red brick"}}, _STARTER),
    TimedFeature(
        "mesh",
        "generate_mesh",
        _PICTURES | {"small": {"prompt": "a wooden bench"}},
        {"painter": "starter", **_STARTER},
        _download_encoders,
    ),
    TimedFeature("splats", "to_splats", _MESHES),
    TimedFeature(
        "relief", "generate_relief", _PICTURES, {}, partial(random_moge.install, random_moge.FULL), "random weights"
    ),
    TimedFeature("town", "generate_town", {"small": {"size": 128}, "large": {"size": 1024}}),
    TimedFeature("furnish", "furnish", {"small": {"input": _BEDROOM}, "large": {"input": _HALL}}),
    TimedFeature("assemble", "generate_parts", {"small": {"furniture": "sofa"}}),
    TimedFeature("assemble", "make_editable", {"large": {"input": _BOOKCASE}}),
    TimedFeature(
        "picture",
        "",
        {"small": {"prompt": "a brass kettle"}},
        {"model": "sd15"},
        partial(random_models.install_small, "sd15"),
        "a tiny, random network",
    ),
)


@dataclass(frozen=True)
class _Case:
    """Each interface is a method that prepares what a user would have ready, and returns the work to time."""

    feature: TimedFeature
    source: Path | None
    options: dict[str, Any]
    folder: Path
    stalls: list[float] = field(default_factory=list)  # of Blender's main thread, with the panel

    def shell(self) -> Callable[[], object]:
        kind = job_kinds.kinds()[self.feature.kind]
        command = [sys.executable, "-m", "gesso.cli", kind.name, "-o", self.folder / f"out{kind.formats[0]}"]
        if self.source:
            command += [self.source] if kind.edits_input else ["--from", self.source]
        for name, value in self.options.items():
            command += [kind.options.definitions()[name].flag or f"--{name.replace('_', '-')}", str(value)]
        return partial(subprocess.run, command, stdout=subprocess.DEVNULL, check=True)

    def python(self) -> Callable[[], object]:
        objects, given = features()[self.feature.kind].with_input(self._open(), self.options)
        return partial(getattr(gesso, self.feature.kind), **given, **{"objects": objects} if objects else {})

    def panel(self) -> Callable[[], object]:
        objects = self._open()
        for obj in bpy.context.scene.objects:
            obj.select_set(obj in objects)
        given = features()[self.feature.kind].with_input(objects, self.options)[1]
        settings_for(bpy.context.scene, self.feature.kind).refill(vars(self._checked(given)))

        def click() -> None:
            self.stalls.append(seconds(getattr(bpy.ops.gesso, self.feature.operator)))
            while (job := scheduler.jobs[-1]).active:
                time.sleep(POLL_SECONDS)
                self.stalls.append(seconds(scheduler.tick))
            job.result()

        return click

    def batch(self) -> Callable[[], object]:
        def run() -> None:
            report = gesso.batch([{"kind": self.feature.kind, "input": self.source, **self.options}], self.folder / "b")
            assert isinstance(report, gesso.Report)
            for error in report.errors.values():
                raise error

        return run

    def _open(self) -> list[bpy.types.Object]:
        with quiet():
            return features()[self.feature.kind].open_files(self.source, {}).objects

    def _checked(self, given: Keywords) -> Any:
        return features()[self.feature.kind].options([], {}, given)


def main(kinds: Collection[str] = (), size: str | None = None, recompute: bool = False) -> None:
    atexit.register(_exit_now)
    if missing := job_kinds.kinds().keys() - {feature.kind for feature in FEATURES}:
        print(f"FEATURES has no row for {', '.join(sorted(missing))}.", file=sys.stderr)
    print("| Feature | Input | Backend | Panel adds | Python adds | Shell adds | Batch adds | Longest stall |")
    print("|---" * 8 + "|")
    with _workplace() as folder:
        for feature in (each for each in FEATURES if not kinds or each.kind in kinds):
            feature.install()
            for given in (given for own, given in feature.cases.items() if size in (None, own)):
                shown = ", ".join(Path(value).stem if value in INPUTS else f'"{value}"' for value in given.values())
                with tempfile.TemporaryDirectory(dir=folder) as name:
                    options = {
                        key: _file(value, folder) for key, value in {"seed": 1, **feature.common, **given}.items()
                    }
                    source = options.pop("input", None)
                    cells = _cells(_Case(feature, source and Path(source), options, Path(name)), folder, recompute)
                print(f"| `{feature.kind}` | {shown} | {' | '.join(cells)} |", flush=True)


def _exit_now() -> None:
    """bpy 4.5 hangs at exit once a process that has imported torch has exported glTF."""
    sys.stdout.flush()
    os._exit(hasattr(sys, "last_value"))  # which an uncaught exception sets


@contextmanager
def _workplace() -> Iterator[Path]:
    """A folder with a library of models of its own, and a backend that has done its imports."""
    with tempfile.TemporaryDirectory() as name:
        python = write_launcher(Path(name, "python"), "import benchmarks.replaying")
        with mock.patch.dict(os.environ, GESSO_HOME=f"{name}/home", GESSO_PYTHON=python, GESSO_REPLAY=name):
            ui.register()
            try:
                Task(scheduler.backend.run(ProbeRequest())).result()
                yield Path(name)
            finally:
                ui.unregister()


def _file(value: Any, folder: Path) -> Any:
    if value not in INPUTS:
        return value
    if not (path := folder / value).exists():
        INPUTS[value](path)
    return str(path)


def _cells(case: _Case, replays: Path, recompute: bool) -> list[str]:
    """In seconds. What an interface adds is its whole time, less the backend's in that same run."""
    computing, added = {}, {}
    for interface in ("shell", "python", *(["panel"] if case.feature.operator else []), "batch"):
        for file in replays.glob("*.answer") if recompute or interface == "shell" else ():
            file.unlink()
        whole, logs = seconds(getattr(case, interface)()), list(replays.glob("*.seconds"))
        computing[interface] = sum(float(file.read_text()) for file in logs)
        added[interface] = f"{whole - computing[interface]:.1f}"
        for file in logs:
            file.unlink()
    backend = f"{computing['shell']:.1f}" + (f" ({case.feature.caveat})" if case.feature.caveat else "")
    stall = f"{max(case.stalls):.2f}" if case.stalls else ""
    return [backend, *(added.get(name, "No panel") for name in ("panel", "python", "shell", "batch")), stall]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.interfaces")
    parser.add_argument("kinds", nargs="*", metavar="FEATURE", help=", ".join(each.kind for each in FEATURES))
    parser.add_argument("--size", choices=("small", "large"))
    parser.add_argument("--recompute", action="store_true", help="let the backend compute for every interface")
    arguments = parser.parse_args()
    if unknown := set(arguments.kinds) - {each.kind for each in FEATURES}:
        parser.error(f"there is no feature named {unknown.pop()}")
    main(**vars(arguments))
