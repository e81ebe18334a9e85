"""What the formats' readers and writers are given, and give back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bpy.types import Object

ORIGIN = "gesso_origin"  # on an imported mesh or material: which of the file's it is
COPYRIGHT = "copyright"  # on the scene


class CannotPatch(Exception):
    """With the reason, as the start of a sentence."""


@dataclass(frozen=True)
class Imported:
    files: list[Path] = field(default_factory=list)  # that the file refers to, besides the scene's images
    not_imported: list[str] = field(default_factory=list)  # what it holds and the scene does not


@dataclass(frozen=True)
class Target:
    file: Path  # to write, in a scratch folder. Its stem is that of the sidecars, which go beside it
    work: Path  # an empty folder on the same disk, for files that are not to be kept
    folder: Path  # where the file and its sidecars will lie, and so where relative paths start
    name: str = ""  # for the objects and materials of a patched file, unless they keep their own
    number: str = ""  # such as "_2", if the sidecars' stem has one that the output's lacks

    @property
    def textures(self) -> Path:
        """A folder of the output's own, since many assets have a normal.png."""
        return self.file.with_name(f"{self.file.stem}_textures")


def by_origin(objects: Sequence[Object]) -> dict[str, Object]:
    """One object for each of the file's meshes."""
    return {obj.data[ORIGIN]: obj for obj in reversed(objects) if obj.type == "MESH" and ORIGIN in obj.data}
