"""What a plan does not tell about each style. These rules are chosen, not learnt."""

from dataclasses import dataclass


@dataclass(frozen=True)
class StyleRules:
    plot: float  # square metres. A larger block is divided into buildings
    storeys: tuple[int, int]  # the fewest and the most, where the model gives no height
    pitch: float  # of a low building's roof, as rise over run; 0 is flat
    yard_trees: float  # the share of the places on bare ground that have a tree


RULES = {
    "downtown": StyleRules(1100, (4, 12), 0, 0.03),
    "terraces": StyleRules(260, (2, 3), 0.45, 0.3),
    "suburb": StyleRules(380, (1, 2), 0.45, 0.3),
    "old town": StyleRules(220, (2, 4), 1.0, 0.25),
    "village": StyleRules(200, (1, 2), 0.9, 0.2),
    "industrial": StyleRules(6000, (2, 3), 0, 0.01),
    "dense high": StyleRules(500, (4, 10), 0, 0.04),
    "dense low": StyleRules(220, (2, 3), 0.45, 0.08),
}
