"""Which files a result may replace.

A path that the user named may be replaced, unless it is an input. A file whose name Gesso chose, such as a sidecar or a
texture, may replace only what Gesso wrote there for the same asset, and only while that is unchanged. The data folder
has a receipt for each such file, so that the user's folders hold nothing but their results.
"""

import hashlib
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gesso_backend.core import disk, paths, records
from gesso_backend.core.errors import Code, GessoError

Asset = Collection[str]  # all that identifies it. Two are the same asset if they share any of that


@dataclass(frozen=True)
class _OutputReceipt:
    sha256: str
    asset: list[str]


class Outputs(disk.Transaction):
    def __init__(self, inputs: Iterable[Path] = (), overwrite: bool = False, is_staging: bool = False) -> None:
        """Files that go to a staging folder get no receipts, since they will not stay there."""
        super().__init__()
        self._is_staging = is_staging
        self._inputs, self._overwrite = {*map(_identity, inputs)} - {None}, overwrite
        self._receipts: dict[Path, _OutputReceipt] = {}

    def add(self, file: Path, target: Path) -> None:
        self.require_no_input(target)
        super().add(file, target)

    def add_for(self, asset: Asset, file: Path, target: Path) -> None:
        """A finished file whose name Gesso chose."""
        digest = str(disk.sha256(file))
        if digest != disk.sha256(target):
            self.require_free(asset, target)
            self.add(file, target)
            if asset and not self._is_staging:
                self._receipts[target] = _OutputReceipt(digest, sorted(asset))

    def require_no_input(self, target: Path) -> None:
        if _identity(target) in self._inputs:
            cause = f"That would overwrite the input, or a file that it uses: {target}."
            raise GessoError(Code.FILE, cause, "Choose another name or folder.")

    def require_free(self, asset: Asset, target: Path) -> None:
        self.require_no_input(target)
        if not self.is_free(asset, target):
            cause = f"{target} is there already, and is not what Gesso wrote for this asset."
            raise GessoError(Code.FILE, cause, "Choose another folder or name, or turn on overwrite to replace it.")

    def is_free(self, asset: Asset, target: Path) -> bool:
        if not target.exists():
            return True
        if _identity(target) in self._inputs:
            return False
        with suppress(GessoError):
            receipt = records.read(_OutputReceipt, _receipt_path(target))
            if set(asset) & set(receipt.asset) and receipt.sha256 == disk.sha256(target):
                return True
        return self._overwrite

    def _commit(self) -> None:
        super()._commit()
        for target, receipt in self._receipts.items():
            with suppress(GessoError):  # the files have arrived, and without a receipt they are only harder to replace
                records.write(receipt, _receipt_path(target))


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every link to a file, and every spelling of its path."""
    with suppress(OSError):
        return (status := path.stat()).st_dev, status.st_ino or hash(path.resolve())  # some shares have no numbers
    return None


def _receipt_path(target: Path) -> Path:
    return paths.home() / "written" / f"{hashlib.sha256(os.fsencode(target.resolve())).hexdigest()[:32]}.json"
