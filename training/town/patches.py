"""Square plans of real places, and the file that holds them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gesso_backend.core import disk
from gesso_backend.core.towns.ground_plans import CLASSES, STYLES, GroundPlan

FILE = "towns.npz"


@dataclass(frozen=True)
class Patches:
    classes: NDArray[np.uint8]  # (patches, rows, columns), as in a `GroundPlan`
    heights: NDArray[np.uint8]
    styles: NDArray[np.uint8]  # (patches,), indices into STYLES

    @classmethod
    def load(cls, folder: Path, held_out: bool = False) -> "Patches":
        with np.load(folder / FILE) as file:
            wanted = file["held_out"] == held_out
            return cls(file["kind"][wanted], file["height"][wanted], file["style"][wanted])


def store_patches(folder: Path, plans: Sequence[GroundPlan], styles: Sequence[str], held_out: Sequence[bool]) -> None:
    with disk.Transaction() as transaction:
        np.savez_compressed(
            transaction.stage(folder / FILE),
            kind=[plan.classes for plan in plans],
            height=[plan.heights for plan in plans],
            style=np.array([STYLES.index(style) for style in styles], np.uint8),
            held_out=held_out,
            kinds=CLASSES,
            styles=STYLES,
        )
