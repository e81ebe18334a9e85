"""Timing things side by side."""

import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

ROUNDS = 3

Times = dict[str, list[float]]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if torch.accelerator.is_available():
        torch.accelerator.synchronize()
    return time.perf_counter() - start


def alternating(works: Mapping[str, Callable[[], object]], warm_up: bool = True, rounds: int = ROUNDS) -> Times:
    """Each round starts with another, so that a drift in the machine's speed favours none."""
    times: Times = {name: [] for name in works}
    for work in works.values() if warm_up else ():
        work()
    for turn in range(rounds):
        names = list(works)
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            times[name].append(seconds(works[name]))
    return times


def spread(values: Sequence[float]) -> dict[str, float]:
    figures = {"median": statistics.median(values), "least": min(values), "most": max(values)}
    return {name: float(f"{value:.3g}") for name, value in figures.items()}


def ratio(key: str, times: Times, ours: str, theirs: str) -> dict[str, Any]:
    """The median of the rounds' ratios under `key`, and beside it all that it came from."""
    ratios = spread([own / other for own, other in zip(times[ours], times[theirs], strict=True)])
    return {
        key: ratios["median"],
        f"{key}_spread": {"ratio": ratios} | {name: spread(times[name]) for name in (ours, theirs)},
    }
