"""Training: the model learns to restore masked fields, by cross-entropy on the clean tokens."""

import logging

import torch
import torch.nn.functional as F
from torch import Tensor

from gesso_backend.core.assemblies.programs import ROLES
from gesso_backend.models.part_diffusion.network import PartDenoiser
from gesso_backend.models.part_diffusion.tokens import COUNTS, FORM, KIND, MASK, RANK, ROLE, TIDY
from training.acceleration import mixed_precision
from training.optimiser import Budget, Muon, schedule
from training.parts.examples import PartExamples
from training.rng import Rng

_STEPS_BETWEEN_LOGS = 500
_BUCKETS = (7, 12)  # lines: a batch has programs of about one length, so that little of it is padding

log = logging.getLogger(__name__)


def train(
    network: PartDenoiser, examples: PartExamples, budget: Budget, batch: int, rate: float, rng: Rng
) -> list[float]:
    """Returns each step's loss."""
    headers, lines = (torch.tensor(each, device=rng.device) for each in (examples.headers, examples.lines))
    lengths = (lines[..., ROLE] != MASK).sum(1)
    buckets = torch.bucketize(lengths, torch.tensor(_BUCKETS, device=rng.device))
    members = [(buckets == each).nonzero()[:, 0] for each in range(len(_BUCKETS) + 1)]
    optimiser, losses = Muon(network.to(rng.device).parameters()), []
    for step in schedule(optimiser, rate, budget):
        bucket = members[int(buckets[rng.below(len(buckets), 1)])]
        chosen, header_only = bucket[rng.below(len(bucket), batch)], headers[rng.below(len(headers), batch)]
        programs = headers[chosen], lines[chosen, : int(lengths[chosen].max())]
        loss = _loss(network, *programs, *_masked(*programs, rng))
        if step % 2:  # a new shape's header is drawn before it has lines
            none, hidden = lines[:batch, :0], rng.chance(rng.uniform(0.1, 1, batch, 1), *header_only.shape)
            hidden[:, [KIND, TIDY]] = False
            loss = loss + 0.5 * _loss(network, header_only, none, header_only.masked_fill(hidden, MASK), none)
        optimiser.step(loss)
        losses.append(loss.item())
        if step % _STEPS_BETWEEN_LOGS == 0:
            log.info("step %d, loss %.4f", step, sum(losses[-_STEPS_BETWEEN_LOGS:]) / _STEPS_BETWEEN_LOGS)
    return losses


def _masked(headers: Tensor, lines: Tensor, rng: Rng) -> tuple[Tensor, Tensor]:
    """As sampling meets them: a new shape part of the way, some lines being made anew, or a shape that lacks some."""
    batch, length, _ = lines.shape
    task, roles = rng.uniform(0, 1, batch, 1), lines[..., ROLE].clamp_max(len(ROLES) - 1)
    is_new, is_lacking = task < 0.1 + 0.55 * headers[:, TIDY, None], task > 0.85
    open_roles = rng.chance(rng.uniform(0, 1, batch, 1) ** 2, batch, len(ROLES)).scatter(1, _any_role(lines, rng), True)
    is_whole = rng.chance(0.6, batch, 1)
    is_open = is_new | (open_roles.gather(1, roles) & (is_whole | rng.chance(0.6, batch, length)))

    hidden = rng.chance(rng.uniform(0, 1, batch, 1, 1) ** 0.7, *lines.shape) & is_open[..., None]
    hidden[..., FORM] |= (~is_open & rng.chance(0.35, batch, 1))[..., None]  # the artist's own parts have none
    hidden[..., ROLE], hidden[..., RANK] = False, ~is_new & ~(is_open & is_whole)
    hidden |= (is_open & is_lacking)[..., None]

    hidden_header = torch.zeros_like(headers, dtype=torch.bool)
    hidden_header[:, COUNTS] = is_lacking & (open_roles | rng.chance(rng.uniform(0, 1, batch, 1), batch, len(ROLES)))
    hidden_header[:, KIND] = ~is_new[:, 0] & rng.chance(0.15, batch)
    return headers.masked_fill(hidden_header, MASK), lines.masked_fill(hidden, MASK)


def _any_role(lines: Tensor, rng: Rng) -> Tensor:
    """(batch, 1): that of one of its lines."""
    roles = lines[..., ROLE]
    return roles.gather(1, (rng.uniform(0.1, 1, *roles.shape) * (roles != MASK)).argmax(1, keepdim=True))


def _loss(network: PartDenoiser, headers: Tensor, lines: Tensor, shown_headers: Tensor, shown_lines: Tensor) -> Tensor:
    with mixed_precision(headers.device):
        of_headers, of_lines = network(shown_headers, shown_lines)
    in_header, in_lines = shown_headers == MASK, (shown_lines == MASK) & (shown_lines[..., ROLE, None] != MASK)
    logits = torch.cat([_where(of_headers, in_header), _where(of_lines, in_lines)])
    return F.cross_entropy(logits.float(), torch.cat([headers[in_header], lines[in_lines]]))


def _where(logits: Tensor, mask: Tensor) -> Tensor:
    """`logits[mask]`, whose gradient is several times slower."""
    return logits.flatten(0, -2).index_select(0, mask.flatten().nonzero()[:, 0])
