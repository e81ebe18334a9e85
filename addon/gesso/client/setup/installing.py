"""Set Up, Repair and Remove. Each step records that it is done, so that a later try goes on from there."""

import os
import shutil
import sys
import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from gesso import programs
from gesso.client.backend import run_alone
from gesso.client.process import Launch
from gesso.client.setup import builds, hardware, system
from gesso.client.setup.builds import Build
from gesso.client.setup.environment import PYTHON_VERSION, Environment, EnvironmentState, lock_digest, lock_file
from gesso.client.setup.uv import Uv
from gesso.client.task import Steps, Summary
from gesso_backend.core import disk
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.messages import ProbeRequest, Progress

_LIBRARIES_GB = 0.1  # to download, beside torch
_LIBRARIES_DISK_GB = 0.5


@dataclass(frozen=True)
class SetupPlan:
    build: Build
    warning: str  # of a graphics card that cannot be used
    needs_torch: bool

    def require_no_warning(self) -> None:
        """Whoever has a graphics card expects it to be used, and must agree before gigabytes are fetched."""
        if self.warning:
            raise GessoError(Code.BACKEND, self.warning, 'Choose the build "cpu" to go on all the same.')

    def __str__(self) -> str:
        if not self.needs_torch:
            return (
                f"This checks the backend and downloads the packages that are missing, damaged or out of date: about "
                f"{_LIBRARIES_GB} GB at most, unless PyTorch is among the damaged."
            )
        return (
            f"This downloads PyTorch and the diffusion libraries: about "
            f"{self.build.download_gb} GB, which takes {self.build.disk_gb:.0f} GB in {Environment().folder}. "
            f"Build: {self.build.label}."
        )


def plan(build: str = builds.AUTO) -> SetupPlan:
    """A backend that is there keeps its torch, unless `build` names another."""
    environment = Environment()
    state = environment.state()
    if state and state.has_torch and build in (builds.AUTO, state.build) and state.build in builds.builds():
        return SetupPlan(builds.builds()[state.build], "", needs_torch=not _reusable(environment, state))
    choice = builds.choose(build, hardware.cards() if build == builds.AUTO else ())
    return SetupPlan(choice.build, choice.warning, needs_torch=True)


def set_up(plan: SetupPlan) -> Steps:
    """Brings the environment from any state to a working one, so it is Resume, Update and Repair too."""
    environment, build = Environment(), plan.build
    yield Progress("Preparing")
    yield from system.require_visual_cpp()
    environment.folder.mkdir(parents=True, exist_ok=True)
    if plan.needs_torch and not environment.cache.exists():  # else part of it is on the disk already
        disk.require_room(environment.folder, build.disk_gb * 1e9, "The backend")
    uv = Uv(environment.folder, environment.cache)
    state = yield from _prepare(environment, plan, uv)
    damaged = yield from _damaged_packages(environment, state)

    pip = ["pip", "install", "--python", str(environment.python), "--only-binary", ":all:"]
    # From inside the folder, since uv cuts the path of a constraints file at a space.
    shutil.copyfile(lock_file(), environment.folder / "lock.txt")
    pinned = {line.partition("==")[0].replace("-", "_") for line in lock_file().read_text().splitlines()}
    if plan.needs_torch or damaged - pinned:
        index = ["--torch-backend", build.index] if build.index else []
        command = uv.run(*pip, *index, *_anew(damaged - pinned), "--constraints", "lock.txt", builds.TORCH)
        yield from _filling(command, "Downloading PyTorch", build.disk_gb - _LIBRARIES_DISK_GB, (0, 0.8))
        environment.save(state := replace(state, has_torch=True))
    command = uv.run(*pip, *_anew(damaged & pinned), "--no-deps", "--requirements", "lock.txt")
    yield from _filling(command, "Downloading the libraries", _LIBRARIES_DISK_GB, (0.8, 0.9))

    yield Progress("Trying the device", 0.9)
    probe = yield from run_alone(ProbeRequest(), Launch(str(environment.python)), quietly=True)
    environment.save(replace(state, lock=lock_digest(), packages=dict(environment.packages(state))))
    yield from _delete(environment.cache)
    notes = [f"Restored {', '.join(sorted(damaged))}."] if damaged else []
    if build.device not in (None, probe.device.kind):
        notes.append(
            f"The build is {build.label}, and it found no such GPU. Update the driver, or choose another build."
        )
    if build.name == "cpu" and (better := builds.choose(builds.AUTO, hardware.cards()).build) != build:
        notes.append(f"The graphics card could be used: choose the build {better.label} in the preferences.")
    return Summary(f"The backend is ready, on {probe.device}.", tuple(notes))


def remove() -> Steps:
    environment = Environment()
    yield Progress("Removing the backend")
    (environment.folder / "state.json").unlink(missing_ok=True)
    yield from _delete(environment.folder)
    if environment.folder.exists():
        raise GessoError(Code.FILE, f"Some of {environment.folder} is in use.", "Close other Blenders, and try again.")
    return Summary("The backend was removed. The models are still there.")


def _reusable(environment: Environment, state: EnvironmentState) -> bool:
    return environment.venv.exists() and (environment.runs(state) or state.python_version == PYTHON_VERSION)


def _prepare(environment: Environment, plan: SetupPlan, uv: Uv) -> Generator[Progress | None, None, EnvironmentState]:
    """An environment whose Python runs. It is marked as unfinished before anything in it changes."""
    state = environment.state()
    if plan.needs_torch or not state:
        environment.save(state := EnvironmentState(1, plan.build.name, sys.executable, PYTHON_VERSION))
        yield from _delete(environment.venv)
    else:
        environment.save(state := replace(state, lock=None))
    if not environment.runs(state):
        yield from uv.run("venv", "--allow-existing", "--no-project", "--python", sys.executable, environment.venv)
        environment.save(state := replace(state, python=sys.executable))
    return state


def _damaged_packages(environment: Environment, state: EnvironmentState) -> Generator[Progress, None, set[str]]:
    intact = {}
    for name, whole in environment.intact(state):
        intact[name] = whole
        yield Progress("Checking the packages")
    return {name for name in intact.keys() | state.packages if not intact.get(name)}


def _anew(packages: set[str]) -> list[str]:
    return [f"--reinstall-package={name}" for name in sorted(packages)]


def _filling(
    command: Generator[None, None, None], stage: str, gigabytes: float, span: tuple[float, float]
) -> Iterator[Progress | None]:
    """uv shows its progress only to a terminal, so the measure is how far the disk has filled."""
    folder, share, measured = Environment().folder, 0.0, 0.0
    before = shutil.disk_usage(folder).used
    with closing(command):
        for _ in command:
            if time.monotonic() > measured + 0.5:
                measured = time.monotonic()
                share = min(max(share, (shutil.disk_usage(folder).used - before) / (gigabytes * 1e9)), 1)
                yield Progress(stage, span[0] + share * (span[1] - span[0]))
            yield None


def _delete(folder: Path) -> Generator[None, None, None]:
    """In another process, since tens of thousands of files would stall Blender."""
    if folder.exists():
        script = "import shutil, sys; shutil.rmtree(sys.argv[1], ignore_errors=True)"
        yield from programs.run([sys.executable, "-I", "-c", script, disk.long_path(folder)], Path(os.devnull), {})
