"""A file that is still arriving, over several connections at once.

Its *part* holds its first bytes, with no gap. Later *pieces* arrive in files of their own, and join the part in order.
The sizes of those files are the only record of progress, so it can be resumed however the process ended.
"""

import shutil
import threading
from concurrent.futures import CancelledError, ThreadPoolExecutor
from pathlib import Path

from gesso_backend.core import disk
from gesso_backend.core.progress import Reporter
from gesso_backend.runtime import hub

CONNECTIONS = 8
PIECE_BYTES = 2**26  # each costs a request to the hub, which limits their rate


class PartialFile:
    def __init__(self, remote: hub.Remote) -> None:
        self.remote, self.part = remote, remote.source.part(remote.name, remote.digest)

    @property
    def arrived(self) -> int:
        """Bytes."""
        return sum(file.stat().st_size for file in self._ranges() if file.exists())

    def complete(self, reporter: Reporter) -> None:
        """Afterwards the part has the whole size. The reporter counts bytes."""
        try:
            self._fetch_in_pieces(reporter)
        except hub.RangesIgnored:
            reporter.count(self.part.stat().st_size - self.arrived)
            hub.fetch_range(self.remote, range(self.remote.size), self.part, reporter.count, reporter.check_cancelled)
        for piece in self.part.parent.glob(f"{self.part.stem}.*.part"):  # those that the part has overtaken
            disk.retry_if_locked(piece.unlink)

    def _ranges(self) -> dict[Path, range]:
        """The bytes that each file is to hold, in order."""
        size, held = self.remote.size, self.part.stat().st_size
        starts = [start for start in range(PIECE_BYTES, size, PIECE_BYTES) if start >= held]
        files = [self.part, *(self.part.with_suffix(f".{start}.part") for start in starts)]
        return dict(zip(files, map(range, [0, *starts], [*starts, size]), strict=True))

    def _fetch_in_pieces(self, reporter: Reporter) -> None:
        abandoned, counting = threading.Event(), threading.Lock()

        def count(added: int = 0) -> None:
            with counting:
                reporter.count(added)
            if abandoned.is_set():
                raise CancelledError

        def fetch(file: Path, wanted: range) -> Path:
            count()  # so that a cancelled download asks for no further piece
            hub.fetch_range(self.remote, wanted, file, count, count)
            return file

        ranges, pool = self._ranges(), ThreadPoolExecutor(CONNECTIONS)
        try:
            for file in pool.map(fetch, ranges, ranges.values()):
                if file != self.part:
                    self._join(file)
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)

    def _join(self, piece: Path) -> None:
        with piece.open("rb") as source, self.part.open("ab") as target:
            shutil.copyfileobj(source, target)
        disk.retry_if_locked(piece.unlink)
