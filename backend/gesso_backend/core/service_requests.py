"""The requests that belong to no kind of job."""

from dataclasses import dataclass

from gesso_backend.core.device import Device
from gesso_backend.core.errors import Code, GessoError


@dataclass(frozen=True)
class DownloadRequest:
    model: str

    def __post_init__(self) -> None:
        if not isinstance(self.model, str):
            raise GessoError(Code.OPTION, f"A model's name must be text, not {self.model!r:.40}.")


@dataclass(frozen=True)
class CountRequest:
    """Asks a backend on Ray how many workers it has."""


@dataclass(frozen=True)
class ProbeRequest:
    """Asks for real tensor operations on the device."""


@dataclass(frozen=True)
class ProbeResult:
    device: Device
    details: dict[str, str]  # for the doctor's report


ServiceRequest = DownloadRequest | CountRequest | ProbeRequest
