"""Furnishing one piece at a time: the model proposes, and the likeliest placement that is not refused stands."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from gesso_backend.core.rooms.boxes import SIZE, WIDTH
from gesso_backend.core.rooms.floor_plans import NamedBoxes
from gesso_backend.core.rooms.furniture import CLASSES
from gesso_backend.features.furnish import habits
from gesso_backend.features.furnish.refusals import Refusals
from gesso_backend.features.furnish.survey import Survey
from gesso_backend.models.protocols import FurniturePlacer, FurnitureProposer

CANDIDATES = 32  # in one draw
LAYOUTS = 4  # of which the best is kept
MOST_PIECES = 80
_DRAWS = 3  # for a piece that a habit asks for
_UNLIKELY = 0.02  # A class with a lower chance is not drawn.
_ESSENTIAL_WORTH = 10  # in other pieces
_BETTER_WIDE = ("bed", "counter", "sofa", "television")  # Each metre of these is worth a piece.


@dataclass
class Arranger:
    placer: FurniturePlacer
    room: Survey
    rng: np.random.Generator
    assets: NamedBoxes = field(default_factory=NamedBoxes)
    check_cancelled: Callable[[], None] = lambda: None
    has_habits: bool = True  # Without them, only the model and the refusals decide.
    _pieces: NamedBoxes = field(default_factory=NamedBoxes)
    _proposer: FurnitureProposer | None = None  # for those pieces

    def furnish(self, kept: NamedBoxes, fullness: float = 0.5) -> NamedBoxes:
        """The new pieces. The main ones are laid out several times, and the rest are added to the best of those."""
        if self.has_habits:
            kept_and_main = max((self._main_pieces(kept, fullness) for _ in range(LAYOUTS)), key=self._worth)
        self._set(kept_and_main if self.has_habits else kept)
        refused = set[str]()
        while len(self._pieces) < len(kept) + MOST_PIECES and (name := self._next_class(fullness, refused)):
            if not self._add_group(name, draws=1):
                refused.add(name)
        return self._pieces.where(slice(len(kept), None))

    def add_one(self, kept: NamedBoxes, name: str | None) -> NamedBoxes:
        """Of that class, or of any. It is empty if nothing fits."""
        self._set(kept)
        chances = np.log(self._read().class_chances()[:-1]) + self.rng.gumbel(size=len(CLASSES))
        enough = habits.plentiful(kept, self.room.floor.area)
        names = [name] if name else [CLASSES[index] for index in np.argsort(-chances) if CLASSES[index] not in enough]
        if not any(self._add(one, _DRAWS) for one in names) and name:
            self._add(name, _DRAWS, is_usual=False)
        return self._pieces.where(slice(len(kept), None))

    def _main_pieces(self, kept: NamedBoxes, fullness: float) -> NamedBoxes:
        self._set(kept)
        room_type, area, spare = self.room.plan.room_type, self.room.floor.area, list(kept.classes)
        usual = [
            name for least, names in habits.USUAL[room_type].items() if area * 2 * fullness > least for name in names
        ]
        for name in dict.fromkeys(kept.classes):
            self._add_companions(name)
        for name in (*habits.ESSENTIALS[room_type], *usual):
            if name in spare:
                spare.remove(name)
            elif not self._add_group(name, _DRAWS) and name in habits.ESSENTIALS[room_type]:
                self._add(name, _DRAWS, is_usual=False)
        return self._pieces

    def _worth(self, pieces: NamedBoxes) -> float:
        essentials = set(habits.ESSENTIALS[self.room.plan.room_type]).intersection(pieces.classes)
        widths = pieces.boxes[pieces.among(_BETTER_WIDE), WIDTH]
        return len(pieces) + _ESSENTIAL_WORTH * len(essentials) + float(widths.sum())

    def _next_class(self, fullness: float, refused: set[str]) -> str | None:
        barred = refused | (habits.plentiful(self._pieces, self.room.floor.area) if self.has_habits else set())
        *chances, complete = self._read().class_chances()
        weights = [
            chance * (chance > _UNLIKELY and name not in barred) for name, chance in zip(CLASSES, chances, strict=True)
        ]
        weights.append(max(complete, 1e-3) * 1e4 ** (1 - 2 * fullness))
        return (*CLASSES, None)[self.rng.choice(len(weights), p=np.divide(weights, sum(weights)))]

    def _add_group(self, name: str, draws: int) -> bool:
        if is_added := self._add(name, draws, self.has_habits):
            self._add_companions(name)
        return is_added

    def _add_companions(self, name: str) -> None:
        for companion in habits.COMPANIONS.get(name, ()) if self.has_habits else ():
            if companion not in habits.plentiful(self._pieces, self.room.floor.area):
                self._add_group(companion, _DRAWS)

    def _add(self, name: str, draws: int, is_usual: bool = True) -> bool:
        """`is_usual` says whether it must stand as such pieces usually do."""
        self.check_cancelled()
        pieces, sizes = self._pieces, self.assets.boxes[self.assets.among((name,)), SIZE]
        if self.has_habits and name in habits.MATCHING and name in pieces.classes:
            same = pieces.boxes[pieces.among((name,)), SIZE][:1]
            sizes = sizes[np.abs(sizes - same).sum(1).argmin(keepdims=True)] if len(sizes) else same
        refusals = Refusals(self.room.floor, self.room.plan.openings, pieces)
        images = [habits.mirror_images(name, pieces)] if self.has_habits and name in habits.MATCHING else []
        drawn = (self._read().propose(name, CANDIDATES, self.rng, sizes if len(sizes) else None) for _ in range(draws))
        for proposed in filter(len, chain(images, drawn)):
            boxes = refusals.settled(name, proposed)
            boxes = boxes[habits.is_usual(name, boxes, pieces, self.room.floor)] if is_usual else boxes
            if (box := refusals.first_allowed(name, boxes)) is not None:
                self._set(pieces + NamedBoxes([name], box[None]))
                return True
        return False

    def _set(self, pieces: NamedBoxes) -> None:
        self._pieces, self._proposer = pieces, None

    def _read(self) -> FurnitureProposer:
        self._proposer = self._proposer or self.placer.read_room(self.room.plan, self._pieces)
        return self._proposer
