"""Takes, and how Blender's data holds them. They are saved, copied and undone with what they are stored on."""

import json
import time
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from bpy.types import ID

from gesso_backend.core.errors import Code, GessoError

FORMAT = 1


@dataclass(frozen=True)
class Take:
    key: str  # in the order of their making
    recipe: dict[str, Any] = field(compare=False)
    shown: bool = field(default=False, compare=False)
    is_object: bool = field(default=False, compare=False)  # else it is paint, which a material holds
    packed_thumbnail: bytes = field(default=b"", compare=False, repr=False)

    @classmethod
    def new(cls, recipe: dict[str, Any], thumbnail: bytes, number: int) -> "Take":
        return cls(f"{time.time_ns() // 10**6:014}-{number:02}", recipe, packed_thumbnail=zlib.compress(thumbnail))

    def __repr__(self) -> str:
        options = self.recipe["options"]
        prompt = [f"{options['prompt']!r:.60}"] if options.get("prompt") else []
        facts = [self.kind, *prompt, f"seed {options.get('seed')}"]
        return f"<gesso.Take: {', '.join(facts + ['draft'] * self.draft + ['shown'] * self.shown)}>"

    @property
    def kind(self) -> str:
        return self.recipe["kind"]

    @property
    def draft(self) -> bool:
        return self.recipe["options"].get("takes") is not None

    @property
    def thumbnail(self) -> bytes:
        """RGBA, sRGB, THUMBNAIL_SIZE squared, the bottom row first."""
        return zlib.decompress(self.packed_thumbnail)


@dataclass(frozen=True)
class TakeStore:
    """A custom property with the key of the take that is shown, and an entry for each take."""

    name: str
    of_objects: bool

    def is_on(self, holder: ID | None) -> bool:
        return holder is not None and self.name in holder

    def record(self, holder: ID) -> Any:
        if (record := holder[self.name])["format"] > FORMAT:
            raise GessoError(Code.INPUT, f'The takes of "{holder.name}" were made by a later Gesso.', "Update it.")
        return record

    def entries(self, holder: ID | None) -> Any:
        return self.record(holder)["takes"] if self.is_on(holder) else {}

    def shown_key(self, holder: ID | None) -> str:
        return self.record(holder)["shown"] if self.is_on(holder) else ""

    def add(self, holder: ID, take: Take, entry: dict[str, Any], **first: str) -> None:
        """`first` goes into the record when that is made."""
        if not self.is_on(holder):
            holder[self.name] = {"format": FORMAT, "shown": "", "takes": {}, **first}
        stored = {"recipe": json.dumps(take.recipe, ensure_ascii=False), "thumbnail": take.packed_thumbnail}
        self.entries(holder)[take.key] = stored | entry

    def takes_of(self, holders: Iterable[ID]) -> list[Take]:
        found: dict[str, Take] = {}
        for holder in holders:
            for key, entry in self.entries(holder).items():
                if (shown := key == self.shown_key(holder)) or key not in found:
                    found[key] = Take(key, json.loads(entry["recipe"]), shown, self.of_objects, entry["thumbnail"])
        return [found[key] for key in sorted(found)]

    def holding(self, holders: Iterable[ID], take: Take) -> list[Any]:
        return [holder for holder in holders if take.key in self.entries(holder) and not holder.library]
