"""What a part model is asked, and what it answers."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gesso_backend.core.assemblies.programs import PartLine


@dataclass(frozen=True)
class PartInputs:
    kind: str  # or "" if it is not known
    size: tuple[float | None, ...] = (None, None, None)  # None is for the model to choose
    given: tuple[PartLine, ...] = ()  # to keep, standing around the origin
    counts: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # by role, the least and most lines in all
    temperature: float = 0.5
    tidy: bool = True  # in plain parts that forms fill well. Otherwise in loose parts, as meshes come


@dataclass(frozen=True)
class PartProposal:
    size: tuple[float, ...]  # which is the one asked for, if the model knows shapes of that size
    lines: tuple[PartLine, ...]  # the new ones, without names
    likelihood: float  # the mean log-probability of a token, given most of the others
