"""What the backend computes on. It is kept on disk, so that the library can say what fits without starting torch."""

from contextlib import suppress
from dataclasses import dataclass

from gesso_backend.core import paths, records
from gesso_backend.core.errors import GessoError

_FILE = "device.json"


@dataclass(frozen=True)
class Device:
    kind: str  # as torch names it: cuda (ROCm too), mps, xpu or cpu
    name: str
    memory_gb: float
    bytes_per_weight: int  # in the precision that suits it

    def __str__(self) -> str:
        return f"{self.name}, {self.memory_gb:.0f} GB"

    @property
    def offloads(self) -> bool:
        """Whether it has memory of its own, so that weights can wait in the system's."""
        return self.kind not in ("cpu", "mps")

    def remember(self) -> None:
        with suppress(GessoError):  # no reason for a job to fail
            records.write(self, paths.home() / _FILE)


def last_device() -> Device | None:
    with suppress(GessoError):
        return records.read(Device, paths.home() / _FILE)
    return None
