"""The download job. A file gets its real name only once its hash is right, so a partial model never reads as ready."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from gesso_backend.core import disk, paths
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.messages import DownloadRequest
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.hub_repos import HubRepo
from gesso_backend.runtime import hub

_HEADROOM = 200e6  # bytes that stay free


def run(request: DownloadRequest, reporter: Reporter) -> None:
    sources = [source for source in catalogue.model(request.model).sources if not source.locate()]
    try:
        with ExitStack() as locks:
            for folder in sorted({source.own_folder.name for source in sources}):
                locks.enter_context(_locked(folder, reporter))
            _download([source for source in sources if not source.locate()], reporter)
    except OSError as error:
        cause = f"The model could not be written to {error.filename or paths.home()} ({error.strerror})."
        raise GessoError(Code.FILE, cause, "Make room, or choose another data folder.") from error


@contextmanager
def _locked(folder: str, reporter: Reporter) -> Iterator[None]:
    """Against another download, in this Blender or another, of a model that shares these files."""
    lock = FileLock(paths.home() / "locks" / folder)
    while True:
        with suppress(Timeout):
            lock.acquire(timeout=0)
            break
        reporter.stage("Waiting for another download")
        time.sleep(0.5)
    try:
        yield
    finally:
        lock.release()


def _download(sources: list[HubRepo], reporter: Reporter) -> None:
    reporter.stage("Asking the hub")
    wanted = [(source, name) for source in sources for name in source.missing_from(source.own_folder)]
    remotes = [hub.describe(source, name, reporter.check_cancelled) for source, name in wanted]
    cached = [_prepare(remote, reporter) for remote in remotes]
    total, done = sum(remote.size for remote in remotes), sum(_part(remote).stat().st_size for remote in remotes)
    disk.require_room(paths.home(), total - done + _HEADROOM, "The download")
    reporter.expect(total, done)
    reporter.stage("Downloading")
    for remote, copy in zip(remotes, cached, strict=True):
        if copy:
            _copy(copy, _part(remote), reporter)
        hub.fetch(remote, _part(remote), reporter.count, reporter.check_cancelled)
        if not remote.matches(_part(remote), reporter.check_cancelled):
            _part(remote).unlink()
            cause = f"{remote.name} of {remote.source.repository} failed its checksum, and was discarded."
            raise GessoError(Code.NETWORK, cause, "Try again. If it recurs, a proxy or mirror is changing the file.")
        remote.source.accept(_part(remote), remote.name)


def _prepare(remote: hub.Remote, reporter: Reporter) -> Path | None:
    """Makes the file's part, or links it to the hub's cache. Returns a cached file that has to be copied instead."""
    source, part = remote.source, _part(remote)
    if (target := source.own_folder / remote.name).exists() and not source.downloaded(remote.name):
        cause = f"{target} is incomplete, and Gesso did not download it."
        raise GessoError(Code.FILE, cause, "Finish copying it or delete it, and try again.")
    source.staging_dir.mkdir(parents=True, exist_ok=True)
    for cached in (snapshot / remote.name for snapshot in source.snapshots()):
        if remote.matches(cached, reporter.check_cancelled):
            part.unlink(missing_ok=True)
            try:
                part.hardlink_to(cached.resolve())
            except OSError:  # on another disk
                part.touch()
                return cached
            return None
    part.touch()
    return None


def _copy(cached: Path, part: Path, reporter: Reporter) -> None:
    with cached.open("rb") as source, part.open("wb") as target:
        while block := source.read(2**22):
            reporter.count(target.write(block))


def _part(remote: hub.Remote) -> Path:
    return remote.source.part(remote.name, remote.digest)
