"""Talking to the model hub: what a file should be, and any range of its bytes.

Not `hf_hub_download`, which checks no hash and cannot be cancelled. As of huggingface_hub 2.9 it writes to a file with
a random name, over Xet too, so every new process begins afresh.
"""

import hashlib
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import httpx2
from huggingface_hub import constants, get_session, get_token, hf_hub_url
from huggingface_hub.errors import OfflineModeIsEnabled
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.registry.hub_repos import HubRepo

STALL_SECONDS = min(constants.HF_HUB_DOWNLOAD_TIMEOUT, 120)  # beyond which the backend would seem to hang
_TRIES = 4  # in a row that bring nothing
_LONGEST_WAIT = 300  # seconds, which is the period of the hub's rate limit
_MOST_REDIRECTS = 10
_BLOCK = 2**22

T = TypeVar("T")


class RangesIgnored(Exception):
    """The server sends only whole files, as some mirrors and proxies do."""


@dataclass(frozen=True)
class Remote:
    source: HubRepo
    name: str
    size: int
    digest: str  # SHA-256 for a large file, and git's SHA-1 for a small one

    def matches(self, path: Path, check_cancelled: Callable[[], None]) -> bool:
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        digest = hashlib.sha256() if len(self.digest) == 64 else hashlib.sha1(b"blob %d\0" % self.size)
        with path.open("rb") as file:
            while block := file.read(_BLOCK):
                check_cancelled()
                digest.update(block)
        return digest.hexdigest() == self.digest


def describe(source: HubRepo, name: str, check_cancelled: Callable[[], None]) -> Remote:
    """As the hub reports it for the pinned revision."""
    headers = _persisting(lambda: _headers_of(_url(source, name)), source, name, check_cancelled)
    digest = (headers.get("X-Linked-Etag") or headers.get("ETag", "")).removeprefix("W/").strip('"')
    size = headers.get("X-Linked-Size") or headers.get("Content-Length", "")
    if not size.isdigit() or not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", digest):
        cause = f"{_host()} tells no hash for {name} of {source.repository}, so it cannot be verified."
        raise GessoError(Code.NETWORK, cause, "Check HF_ENDPOINT, and whether the network wants you to sign in.")
    return Remote(source, name, int(size), digest)


def _headers_of(url: str) -> httpx2.Headers:
    """Of the first answer that describes the file. `get_hf_file_metadata` would carry a mirror's token to the hub."""
    request = _session().build_request("HEAD", url, headers=_credentials(), timeout=STALL_SECONDS)
    for _ in range(_MOST_REDIRECTS):
        response = _session().send(request, follow_redirects=False)
        if not response.next_request:
            return response.raise_for_status().headers
        if "X-Linked-Size" in response.headers:
            return response.headers
        request = response.next_request
    raise httpx2.TooManyRedirects("too many redirects")


def _credentials() -> dict[str, str]:
    """The client drops the token when a redirect leads to another host."""
    return build_hf_headers() | {"Accept-Encoding": "identity"}


def _session() -> httpx2.Client:
    try:
        return get_session()
    except ValueError:  # whose text would show the proxy's password
        cause = "The proxy in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY is of an unknown kind."
        raise GessoError(Code.NETWORK, cause, "Its address must begin with http://, https:// or socks5://.") from None


def fetch_range(
    remote: Remote, wanted: range, file: Path, advance: Callable[[int], None], check_cancelled: Callable[[], None]
) -> None:
    """Appends to `file` until it holds the `wanted` bytes. `advance` hears of each change in its size."""

    def attempt() -> None:
        held = file.stat().st_size
        asked = {} if len(wanted) - held == remote.size else {"Range": f"bytes={wanted[held]}-{wanted[-1]}"}
        url = _url(remote.source, remote.name)
        with (
            _session().stream("GET", url, headers=_credentials() | asked, timeout=STALL_SECONDS) as response,
            file.open("ab") as target,
        ):
            if response.raise_for_status().status_code != httpx2.codes.PARTIAL_CONTENT:
                if len(wanted) < remote.size:
                    raise RangesIgnored
                advance(target.truncate(0) - held)
                target.seek(0)
            for block in response.iter_bytes():
                advance(target.write(block[: len(wanted) - target.tell()]))
                if target.tell() == len(wanted):
                    return
        raise httpx2.ReadError("the answer ended early")

    file.touch()
    if file.stat().st_size < len(wanted):
        _persisting(attempt, remote.source, remote.name, check_cancelled, lambda: file.stat().st_size)


def _persisting(
    attempt: Callable[[], T],
    source: HubRepo,
    name: str,
    check_cancelled: Callable[[], None],
    gained: Callable[[], int] = int,
) -> T:
    failures, best = 0, gained()
    while True:
        try:
            return attempt()
        except OfflineModeIsEnabled:
            raise GessoError(Code.NETWORK, "HF_HUB_OFFLINE forbids downloads.", "Unset it.") from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            failures, best = (0, gained()) if gained() > best else (failures + 1, best)
            response = getattr(error, "response", None)
            pause = _pause(response, failures)
            if pause is None or failures == _TRIES:
                raise _explanation(error, response, source, name) from None  # its text may hold a signed address
        until = time.monotonic() + pause
        while time.monotonic() < until:
            check_cancelled()
            time.sleep(0.1)


def _pause(response: httpx2.Response | None, failures: int) -> float | None:
    """Before the next try; None if there is no point in one."""
    if response is None or response.is_server_error:
        return failures
    if response.status_code != httpx2.codes.TOO_MANY_REQUESTS:
        return None
    asked = re.search(r"^(\d+)$|t=(\d+)", response.headers.get("Retry-After") or response.headers.get("RateLimit", ""))
    seconds = int(asked[1] or asked[2]) if asked else 5 * failures
    return seconds if seconds <= _LONGEST_WAIT else None


def _explanation(error: Exception, response: httpx2.Response | None, source: HubRepo, name: str) -> GessoError:
    resume = "Try again later; the download goes on where it stopped."
    match response.status_code if response is not None else None:
        case 401 | 403:
            cause = f"{_host()} refuses {source.repository} {'with your token' if get_token() else 'without a token'}."
            remedy = "Accept the licence on its page, and set HF_TOKEN to a valid token of that account."
        case 404:
            cause = f"{_host()} has no {name} in {source.repository} at revision {source.revision[:7]}."
            remedy = f"Update Gesso, or put the repository's files in {source.own_folder}."
        case 429:
            cause, remedy = f"{_host()} has had too many requests from here.", f"{resume} HF_TOKEN raises the limit."
        case int(status):
            cause, remedy = f"{_host()} answered with error {status}.", resume
        case None if isinstance(error, httpx2.ReadTimeout):
            cause, remedy = f"The download stalled: {_host()} sent nothing for {STALL_SECONDS} seconds.", resume
        case _:
            cause = f"The connection to {_host()} failed ({str(error)[:120] or type(error).__name__})."
            remedy = f"Check the network and any proxy. {resume}"
    return GessoError(Code.NETWORK, cause, remedy)


def _url(source: HubRepo, name: str) -> str:
    return hf_hub_url(source.repository, name, revision=source.revision)


def _host() -> str:
    return constants.ENDPOINT.rpartition("@")[2].removeprefix("https://")  # without any password
