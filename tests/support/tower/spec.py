from dataclasses import dataclass

from gesso_backend.core.data import Floats
from gesso_backend.core.job_kinds import JobKind
from gesso_backend.core.options import MAX_SEED, Options, option


@dataclass(frozen=True)
class TowerOptions(Options):
    kind = "tower"

    floors: int = option("Floors", int, 3, "How many boxes to stack", limits=(1, 50))
    seed: int | None = option("Seed", int, None, "The same seed builds the same tower", limits=(0, MAX_SEED))


@dataclass(frozen=True)
class TowerRequest:
    options: TowerOptions


@dataclass(frozen=True)
class TowerResult:
    widths: Floats  # (floors,)
    recipe: dict


KIND = JobKind(TowerOptions, "stack boxes", {TowerRequest: "run"}, (TowerResult,), has_maps=False)
