"""The builds of torch, and which of them suits this machine's graphics cards."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

from gesso.client.setup import system
from gesso.client.setup.hardware import GraphicsCard
from gesso_backend.core.errors import Code, GessoError

AUTO = "auto"
TORCH = "torch==2.13.0"


@dataclass(frozen=True)
class Build:
    name: str
    label: str
    index: str | None  # uv's name for one of PyTorch's own; None for the default index
    gigabytes: dict[str, float]  # of the whole download, by `sys.platform`, on those that have this build
    device: str | None  # that torch should then find

    @property
    def download_gb(self) -> float:
        return self.gigabytes[sys.platform]

    @property
    def disk_gb(self) -> float:
        return 0.6 + 2 * self.download_gb


_BUILDS = (
    Build("cuda", "NVIDIA (CUDA 13)", "cu130", {"linux": 3.0, "win32": 2.3}, "cuda"),
    Build("cuda12", "Older NVIDIA (CUDA 12.6)", "cu126", {"linux": 3.7, "win32": 2.8}, "cuda"),
    Build("rocm", "AMD (ROCm 7.2)", "rocm7.2", {"linux": 6.0}, "cuda"),
    Build("xpu", "Intel Arc (XPU)", "xpu", {"linux": 2.5, "win32": 1.5}, "xpu"),
    Build("metal", "Apple silicon (Metal)", None, {"darwin": 0.2}, "mps"),
    Build("cpu", "Processor only", "cpu", {"linux": 0.3, "win32": 0.25}, "cpu"),
    Build("default", "Default package index", None, {"linux": 3.0, "win32": 0.25}, None),
)


def builds() -> dict[str, Build]:
    return {build.name: build for build in _BUILDS if sys.platform in build.gigabytes}


@dataclass(frozen=True)
class Choice:
    build: Build
    warning: str = ""  # why a card that is there will not be used


def choose(name: str, cards: Sequence[GraphicsCard]) -> Choice:
    system.require_recent_macos()
    if name in builds():
        return Choice(builds()[name])
    if name != AUTO:
        raise GessoError(Code.OPTION, f"The build must be one of {', '.join([AUTO, *builds()])}, not {name!r}.")
    if sys.platform == "darwin":
        return Choice(builds()["metal"])
    choices = [_for_card(card) for card in sorted(cards, key=lambda card: (card.vendor != "nvidia", -card.memory_gb))]
    return min(choices, key=lambda choice: bool(choice.warning), default=Choice(builds()["cpu"]))


def _for_card(card: GraphicsCard) -> Choice:
    def unsupported(reason: str) -> Choice:
        return Choice(builds()["cpu"], f"{card.name} {reason}, so Gesso would run on the processor, which is slow.")

    if card.vendor == "intel":
        return Choice(builds()["xpu"])
    if card.vendor == "amd":
        if sys.platform != "linux":
            return unsupported("needs ROCm, which PyTorch's index has for Linux only")
        return (
            Choice(builds()["rocm"]) if card.generation in _ROCM_TARGETS else unsupported("is not one that ROCm runs")
        )
    if not card.driver:
        return unsupported("has no working NVIDIA driver")
    if card.generation < 50:
        return unsupported("is too old for PyTorch")
    # CUDA 13 begins with Turing (7.5), and CUDA 12.6 ends before Blackwell (10).
    if card.driver < (needed := 580 if card.generation >= 100 else 525):
        return unsupported(f"has driver {card.driver}, and needs {needed} or later")
    return Choice(builds()["cuda" if card.generation >= 75 and card.driver >= 580 else "cuda12"])


# As the kernel numbers them: Instinct, then Radeon RX 6800 and 6900, RX 7000, Ryzen AI and RX 9000.
_ROCM_TARGETS = (90008, 90010, 90402, 90500, 100300, 110000, 110001, 110002, 110500, 110501, 120000, 120001)
