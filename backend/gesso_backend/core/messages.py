"""All that the client and the server say to each other."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core.device import Device
from gesso_backend.core.errors import Code, GessoError

PROTOCOL_VERSION = 1
LOOPBACK = "127.0.0.1"
QUEUED = "Queued"  # the stage of a job that has not begun


@dataclass(frozen=True)
class Hello:
    """The client's first message. The server answers Welcome or Refused."""

    protocol: int
    secret: str


@dataclass(frozen=True)
class Welcome:
    pass


@dataclass(frozen=True)
class Refused:
    """The server's last message on a connection that broke the protocol."""

    cause: str
    remedy: str


@dataclass(frozen=True)
class Submit:
    job: int  # chosen by the client, and unique on its connection
    request: Any  # one of a `JobKind`'s, or a `ServiceRequest`


@dataclass(frozen=True)
class Cancel:
    job: int


@dataclass(frozen=True)
class Progress:
    stage: str
    fraction: float = 0.0  # of the whole job
    seconds_left: float | None = None


@dataclass(frozen=True)
class Preview:
    textures: NDArray[np.uint8]  # (textures, size, size, 3), sRGB, row 0 at v = 0


@dataclass(frozen=True)
class Done:
    result: Any


@dataclass(frozen=True)
class Failed:
    code: str
    cause: str
    remedy: str

    @classmethod
    def of(cls, error: GessoError) -> "Failed":
        return cls(error.code.value, error.cause, error.remedy)

    def error(self) -> GessoError:
        return GessoError(self.code, self.cause, self.remedy)


@dataclass(frozen=True)
class Cancelled:
    pass


# A job reports any number of the first two, then exactly one of the last three.
Event = Progress | Preview | Done | Failed | Cancelled


@dataclass(frozen=True)
class JobEvent:
    job: int
    event: Event


Message = Hello | Welcome | Refused | Submit | Cancel | JobEvent


@dataclass(frozen=True)
class DownloadRequest:
    models: list[str]

    def __post_init__(self) -> None:
        if not isinstance(self.models, list) or not all(isinstance(name, str) for name in self.models):
            raise GessoError(Code.OPTION, f"The models' names must be a list of texts, not {self.models!r:.40}.")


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
