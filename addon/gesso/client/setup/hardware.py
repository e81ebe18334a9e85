"""The machine's graphics cards, as the system lists them before there is any torch to ask."""

import csv
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gesso.client.setup import nvml
from gesso.programs import NO_WINDOW

SYSFS = Path("/sys/class")
_ARC_DEVICES = r"0x(56..|e2..|0bd.|7d55|64a0)"  # Alchemist, Battlemage, Max, and Core Ultra's built-in ones
_DISPLAY_ADAPTERS = r"SYSTEM\CurrentControlSet\Control\Class\{4d36e968-e325-11ce-bfc1-08002be10318}"


@dataclass(frozen=True)
class GraphicsCard:
    vendor: Literal["nvidia", "amd", "intel"]
    name: str
    generation: int = 0  # NVIDIA's compute capability times ten, or AMD's target version
    driver: int = 0  # NVIDIA's major version
    memory_gb: float = 0


def cards() -> list[GraphicsCard]:
    """Only those that could run a model: the graphics inside most processors are left out."""
    answering = list(_nvidia())
    listed = _in_registry() if sys.platform == "win32" else _in_sysfs()
    return answering + [card for card in listed if card.vendor != "nvidia" or not answering]


def _nvidia() -> Iterator[GraphicsCard]:
    with suppress(OSError, ValueError, subprocess.TimeoutExpired):
        for name, capability, driver, mebibytes in _nvidia_smi() or nvml.gpus():
            memory = int(mebibytes) / 1024 if mebibytes.isdigit() else 0
            yield GraphicsCard("nvidia", name, round(10 * float(capability)), int(driver.partition(".")[0]), memory)


def _nvidia_smi() -> list[list[str]]:
    """Asked first, since a driver in trouble then hangs another process and not Blender."""
    command = [
        "nvidia-smi",
        "--query-gpu=name,compute_cap,driver_version,memory.total",
        "--format=csv,noheader,nounits",
    ]
    try:
        table = subprocess.check_output(command, text=True, timeout=10, creationflags=NO_WINDOW)
    except (OSError, subprocess.CalledProcessError):
        return []
    return list(csv.reader(table.splitlines(), skipinitialspace=True))


def _in_sysfs() -> Iterator[GraphicsCard]:
    for node in SYSFS.glob("kfd/kfd/topology/nodes/*/properties"):
        with suppress(OSError):
            if target := re.search(r"gfx_target_version ([1-9]\d*)", node.read_text()):  # 0 is the processor
                yield GraphicsCard("amd", "The AMD GPU", int(target[1]))
    for folder in SYSFS.glob("drm/card?/device"):
        with suppress(OSError):
            vendor, device = ((folder / name).read_text().strip() for name in ("vendor", "device"))
            if vendor == "0x10de":
                yield GraphicsCard("nvidia", "The NVIDIA GPU")
            elif vendor == "0x8086" and re.fullmatch(_ARC_DEVICES, device):
                yield GraphicsCard("intel", "The Intel Arc GPU")


def _in_registry() -> Iterator[GraphicsCard]:
    if sys.platform != "win32":
        return
    import winreg

    for number in range(16):
        with (
            suppress(OSError),
            winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, rf"{_DISPLAY_ADAPTERS}\{number:04}") as key,
        ):
            name = winreg.QueryValueEx(key, "DriverDesc")[0]
            for vendor, pattern in (
                ("nvidia", "NVIDIA"),
                ("amd", r"Radeon.* (RX|PRO|Pro) "),
                ("intel", r"\bArc\b"),
            ):
                if re.search(pattern, name):
                    yield GraphicsCard(vendor, name)
