"""A report on the installation, fit to be pasted in public."""

import os
import platform
import re
import shutil
import time
from collections import Counter
from collections.abc import Callable, Generator
from importlib import metadata
from pathlib import Path

import numpy as np

from gesso.client import library, logs
from gesso.client.backend import Backend
from gesso.client.process import outside_interpreter
from gesso.client.setup import hardware
from gesso.client.setup.environment import Environment
from gesso.client.task import Steps, Summary
from gesso_backend.core import paths
from gesso_backend.core.data import Mesh
from gesso_backend.core.disk import size_text
from gesso_backend.core.errors import GessoError
from gesso_backend.core.messages import ProbeRequest, Progress
from gesso_backend.features.texture.spec import TextureOptions, TextureRequest

HEALTHY = "Gesso works."
_VARIABLES = r"(?i)(GESSO|HF|UV)_.*|.*_PROXY|CUDA_VISIBLE_DEVICES|SSL_CERT_FILE"  # named, never shown


def examine(blender: str) -> Steps:
    """Its summary is the verdict, and the notes are the report's lines. `blender` is that program's version."""
    yield Progress("Looking around")
    checks: dict[str, Callable[[], str]] = {
        "Gesso": lambda: metadata.version("gesso-blender"),
        "Blender": lambda: f"{blender}, Python {platform.python_version()}",
        "System": platform.platform,
        "Graphics": _graphics,
        "Data folder": _data_folder,
        "Variables set": lambda: ", ".join(sorted(name for name in os.environ if re.fullmatch(_VARIABLES, name))),
        "Backend": _backend,
        "Models": _models,
    }
    findings, verdict = {}, HEALTHY
    for name, check in checks.items():
        try:
            findings[name] = check() or "none"
        except (GessoError, OSError, metadata.PackageNotFoundError) as error:
            findings[name] = f"unknown ({error})"
    try:
        yield from _try_backend(findings)
    except GessoError as error:
        verdict = f"Gesso does not work: {error}"
    findings["Logs"] = str(logs.folder())
    return Summary(_redacted(verdict), tuple(_redacted(f"{name}: {value}") for name, value in findings.items()))


def _try_backend(findings: dict[str, str]) -> Generator[Progress | None, None, None]:
    with Backend() as backend:
        yield Progress("Trying the device", 0.1)
        findings |= (yield from backend.run(ProbeRequest(), quietly=True)).details
        findings["Models"] = _models()  # now with what fits
        yield Progress("Painting a tiny job", 0.6)
        start = time.monotonic()
        yield from backend.run(_tiny_job(), quietly=True)
        findings["Tiny job"] = f"painted in {time.monotonic() - start:.1f} s"


def _tiny_job() -> TextureRequest:
    """One triangle that faces the front."""
    uvs = np.array([[[0, 0], [1, 0], [0, 1]]], np.float32)
    positions, normals = np.insert(uvs[0], 1, 0, axis=1), np.tile(np.array([0, -1, 0], np.float32), (1, 3, 1))
    mesh = Mesh(positions, np.array([[0, 1, 2]], np.int32), normals, uvs, np.zeros(1, np.int32))
    return TextureRequest(mesh, TextureOptions("red brick", "starter", size=64, views=1, steps=4, refine=False))


def _graphics() -> str:
    return ", ".join(f"{card.name} (driver {card.driver})" if card.driver else card.name for card in hardware.cards())


def _data_folder() -> str:
    paths.home().mkdir(parents=True, exist_ok=True)
    return f"{paths.home()}, {size_text(shutil.disk_usage(paths.home()).free)} free"


def _backend() -> str:
    if outside_interpreter():
        return "not Gesso's own"
    state = Environment().state()
    return f"Gesso's own, with the build {state.build}" if state else "not set up"


def _models() -> str:
    """The user's own are only counted, since their names may be private."""
    entries = library.entries()
    ours = [f"{each.name} ({', '.join(filter(None, [each.status, each.fit]))})" for each in entries if not each.path]
    own = Counter(entry.status for entry in entries if entry.path)
    return ", ".join([*ours, *(f"{count} of your own ({status})" for status, count in own.items())])


def _redacted(text: str) -> str:
    home = r"[\\/]+".join(map(re.escape, re.split(r"[\\/]", str(Path.home()))))  # however its slashes are written
    return re.sub(r"//[^/\s]*@", "//", re.sub(rf"(?i){home}\b", "~", text))
