"""How like the held-out towns a model's samples are, beside the baselines."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import scipy.stats
import torch
import torch.nn.functional as F

from gesso_backend.core.data import Bytes
from gesso_backend.core.towns.areas import TownArea, TownPlan
from gesso_backend.core.towns.ground_plans import CLASSES, STREETS, STYLES, UNDECIDED
from gesso_backend.features.town.blockout import block_out
from gesso_backend.features.town.repair import repair
from gesso_backend.features.town.spec import TownOptions
from gesso_backend.models.protocols import PlanInputs
from gesso_backend.models.pyramid_diffusion.checkpoints import Scale, load_scales
from gesso_backend.models.pyramid_diffusion.pipeline import SAMPLINGS, sample_plan
from gesso_backend.models.pyramid_diffusion.pyramid import seams
from gesso_backend.models.pyramid_diffusion.sampler import MaskedSampling
from training.acceleration import mixed_precision
from training.town import measures
from training.town.critic import train_critic
from training.town.measures import CROP
from training.town.patches import Patches
from training.town.settings import ONE_SCALE_SAMPLING

CRITIC_STEPS = 400
SEAM_STEPS = 4

log = logging.getLogger(__name__)


def score(
    data: Path, folders: Sequence[Path], side: int, seed: int, device: torch.device, raw_only: bool
) -> Iterator[str]:
    """Lines of Markdown. Each model makes one sample of `side` metres for each held-out patch, in its style."""
    training, real, rng = Patches.load(data), Patches.load(data, held_out=True), np.random.default_rng(seed)
    if not len(real.styles):
        raise ValueError("No plan is held out, so there is nothing to score against.")
    critic = train_critic(training.classes, CRITIC_STEPS, rng)
    real_features = critic.features(list(real.classes))

    def row(name: str, plans: Sequence[Bytes], truths: Sequence[Bytes] = list(real.classes)) -> str:
        features, likeness = critic.features(plans), measures.likeness_to_training(plans, list(training.classes))
        cells = (
            name,
            f"{np.mean([*map(measures.streets_joined, plans)]):.1%}",
            f"{np.mean([*map(measures.blocks_a_hectare, plans)]):.1f}",
            f"{np.mean([*map(measures.edge_distance, plans, truths)]):.3f}",
            f"{measures.frechet_distance(features, real_features):.1f}",
            f"{measures.mmd(features, real_features):.3f}",
            f"{likeness.mean():.0%}, {likeness.max():.0%}",
        )
        return f"| {' | '.join(cells)} |"

    yield "| | Streets joined | Blocks a hectare | Edge distance | Fréchet | MMD | Like training: mean, most |"
    yield "|---" * 7 + "|"
    yield row("The real patch", list(real.classes))
    alike = [training.classes[training.styles == style] for style in real.styles]
    pairs = [(plan, truth) for own, truth in zip(alike, real.classes, strict=True) for plan in rng.choice(own, 2)]
    yield row("Training patches of its style", *zip(*pairs, strict=True))
    yield row("A collage of training crops", [_collage(own, rng) for own in alike])
    yield row("The true 8 m plan, enlarged", [_enlarged(plan) for plan in real.classes])

    notes = []
    for folder in folders:
        scales, styles = load_scales(folder), [STYLES[style] for style in real.styles]
        plans = [_sample(scales, style, side, seed + number, device) for number, style in enumerate(styles)]
        maps = [plan.classes for plan in plans]
        yield row(f"{folder.name}, raw", maps)
        notes.append(f"{folder.name} was trained for {sum(scale.seconds for scale in scales):.0f} s.")
        notes += _on_seams(scales, maps, [plan[:side, :side] for plan in real.classes])
        if raw_only:
            continue
        for classes in maps:
            repair(classes, classes != UNDECIDED)
        yield row(f"{folder.name}, repaired", maps)
        for plan, style in zip(plans, styles, strict=True):
            block_out(plan, plan.classes == UNDECIDED, TownOptions(style=style, seed=seed))
        yield row(f"{folder.name}, as built", maps)
    yield from ("", *notes)


def _on_seams(scales: Sequence[Scale], samples: Sequence[Bytes], controls: Sequence[Bytes]) -> Iterator[str]:
    """Of the windows' borders in each scale's last steps, which have the least chance to mend."""
    for config in (scale.network.config for scale in scales):
        steps = range(len(_samplings(scales)[config.cell].schedule()))[-SEAM_STEPS:]
        if not (places := [place for step in steps for place in seams(config, len(samples[0]), step)]):
            continue
        for name, plans in (("samples", samples), ("real plans", controls)):
            ratios = measures.seam_ratios(plans, places)
            errors = scipy.stats.sem([measures.seam_ratios([plan], places) for plan in plans])
            yield (
                f"Changes of class at its {config.cell} m seams, in {name}: {ratios[0]:.2f} ± {errors[0]:.2f} times "
                f"the other lines', {ratios[1]:.2f} ± {errors[1]:.2f} times like lines'."
            )


def _samplings(scales: Sequence[Scale]) -> dict[int, MaskedSampling]:
    return SAMPLINGS if len(scales) > 1 else ONE_SCALE_SAMPLING


@torch.no_grad()
def _sample(scales: Sequence[Scale], style: str, side: int, seed: int, device: torch.device) -> TownPlan:
    log.info("Sampling %s", style)
    for scale in scales:
        scale.network.to(device)
    given = TownPlan.undecided(TownArea(0, 0, side, side))
    with mixed_precision(device):
        plan = sample_plan(scales, _samplings(scales), PlanInputs(given, style, seed), device)
    return TownPlan(plan.classes, plan.heights, given.area)


def _collage(plans: Bytes, rng: np.random.Generator) -> Bytes:
    count = plans.shape[1] // CROP
    return np.block([list(measures.random_crops(plans, count, rng)[0]) for _ in range(count)])


def _enlarged(plan: Bytes) -> Bytes:
    """A cell of 8 m has its commonest class, or its commonest kind of street if it is 30% street.

    The cells are enlarged as the paper enlarges a coarser scale: one-hot, by linear interpolation, then the greatest.
    """
    shares = np.stack([(measures.crops(plan, 8, 8) == one).mean((1, 2)) for one in range(len(CLASSES))], 1)
    shares[:, STREETS] += shares[:, STREETS].sum(1, keepdims=True) >= 0.3
    cells = F.one_hot(torch.from_numpy(shares.argmax(1)), len(CLASSES)).T.unflatten(1, (len(plan) // 8, -1))
    return F.interpolate(cells[None].float(), scale_factor=8, mode="bilinear")[0].numpy().argmax(0).astype(np.uint8)
