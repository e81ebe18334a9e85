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
from gesso_backend.runtime.partial_files import PartialFile

_HEADROOM = 200e6  # bytes that stay free


def run(request: DownloadRequest, reporter: Reporter) -> None:
    sources = catalogue.missing_sources(map(catalogue.model, request.models))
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
    files = [PartialFile(remote) for remote in remotes]
    cached = [_prepare(file, reporter) for file in files]
    total, done = sum(remote.size for remote in remotes), sum(file.arrived for file in files)
    disk.require_room(paths.home(), total - done + _HEADROOM, "The download")
    reporter.expect(total, done)
    reporter.stage("Downloading")
    for remote, file, copy in zip(remotes, files, cached, strict=True):
        if copy:
            _copy(copy, file.part, reporter)
        file.complete(reporter)
        if not remote.matches(file.part, reporter.check_cancelled):
            file.part.unlink()
            cause = f"{remote.name} of {remote.source.repository} failed its checksum, and was discarded."
            raise GessoError(Code.NETWORK, cause, "Try again. If it recurs, a proxy or mirror is changing the file.")
        remote.source.accept(file.part, remote.name)


def _prepare(file: PartialFile, reporter: Reporter) -> Path | None:
    """Makes the file's part, or links it to the hub's cache. Returns a cached file that has to be copied instead."""
    remote, source, part = file.remote, file.remote.source, file.part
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
