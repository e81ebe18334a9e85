"""Sampling: first the header, a field at a time, and then the lines' fields, a few at a time in a random order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray

from gesso_backend.core.assemblies.forms import Reals
from gesso_backend.core.assemblies.programs import ROLES, bounds_of, floats
from gesso_backend.core.assemblies.proposals import PartInputs, PartProposal
from gesso_backend.models.part_diffusion import tokens
from gesso_backend.models.part_diffusion.checkpoints import PartModel
from gesso_backend.models.part_diffusion.tokens import BINS, COUNTS, LAST, LINE_FIELDS, MASK, RANK, ROLE, SIZE, Tokens

_STEPS = 16
_SWEEPS = 4  # at the end, one in so many fields is masked and restored, until each has been
_HEADER_TEMPERATURE, _SWEEP_TEMPERATURE = 0.9, 0.05
_RARE = np.log(0.03)  # of the likeliest value's probability: below that, a value is never drawn


@dataclass(frozen=True)
class PartSampler:
    model: PartModel
    device: torch.device

    def propose_parts(self, inputs: Sequence[PartInputs], count: int, seed: int) -> list[list[PartProposal]]:
        """For each of the inputs, `count` proposals of one size and with the same roles, the likeliest first."""
        rng = np.random.default_rng(seed)
        headers, sizes = self._sizes(inputs, rng)
        given = [self._given(each, size) for each, size in zip(inputs, sizes, strict=True)]
        self._count_lines(headers, given, inputs, rng)
        slots = [_with_slots(*each) for each in zip(given, headers, strict=True)]
        lines, firsts = _padded(slots).repeat(count, 0), np.repeat([*map(len, given)], count)
        is_open = (lines[..., ROLE] != MASK) & (np.arange(lines.shape[1]) >= firsts[:, None])
        is_open = is_open[..., None] & (np.arange(LINE_FIELDS) > RANK)
        temperatures = np.repeat([each.temperature for each in inputs], count)
        likelihoods = self._denoise(headers.repeat(count, 0), lines, is_open, temperatures, rng)

        def proposal(row: int) -> PartProposal:
            size, new = sizes[row // count], lines[row, firsts[row] : len(slots[row // count])]
            decoded = tuple(tokens.line_of(each, size, self.model.turnings) for each in new)
            return PartProposal(floats(size), decoded, float(likelihoods[row]))

        ranked = np.argsort(-likelihoods.reshape(-1, count), 1) + count * np.arange(len(inputs))[:, None]
        return [[*map(proposal, rows)] for rows in ranked]

    def _sizes(self, inputs: Sequence[PartInputs], rng: Generator) -> tuple[Tokens, Reals]:
        """Headers with their sizes, and those in metres. A new shape's are among those that its kind was trained on."""
        known = np.array([self.model.sizes.get(each.kind, [(0.1,) * 3, (4,) * 3]) for each in inputs])
        asked = np.array([each.size for each in inputs], float)
        is_asked, within = ~np.isnan(asked), np.nan_to_num(asked).clip(known[:, 0], known[:, 1])
        headers = np.array(
            [tokens.header_tokens(each.kind, each.tidy, size, ()) for each, size in zip(inputs, within, strict=True)]
        )
        headers[:, SIZE], headers[:, COUNTS] = np.where(is_asked, headers[:, SIZE], MASK), MASK
        taken = np.array(
            [
                bounds_of(each.given)[1] * (2, 2, 1) if each.given else size
                for each, size in zip(inputs, known[:, 0], strict=True)
            ]
        )
        least = tokens.size_tokens(taken.clip(1e-3))
        for axis in (2, 0, 1):
            self._draw_header(headers, _padded([], len(inputs)), SIZE.start + axis, least[:, axis], LAST, rng)
        drawn = np.maximum(tokens.size_of(headers[:, SIZE]), taken)
        has_given = np.array([[bool(each.given)] for each in inputs])
        return headers, np.where(is_asked, np.where(has_given, asked, within), drawn)

    def _given(self, inputs: PartInputs, size: Reals) -> Tokens:
        rows = tokens.line_tokens(inputs.given, size, self.model.turnings)
        rows[:, RANK] = MASK
        return rows

    def _count_lines(self, headers: Tokens, given: list[Tokens], inputs: Sequence[PartInputs], rng: Generator) -> None:
        limits = np.array([[each.counts.get(role, (0, LAST)) for role in ROLES] for each in inputs]).clip(0, LAST)
        least = np.maximum(
            limits[..., 0], [np.bincount(rows[:, ROLE], minlength=len(ROLES)).clip(0, LAST) for rows in given]
        )
        most = np.maximum(np.minimum(limits[..., 1], least + tokens.MAX_LINES // 2), least)
        headers[:, COUNTS], lines = np.where(least == most, least, MASK), _padded(given)
        for role in rng.permutation(len(ROLES)):
            self._draw_header(headers, lines, COUNTS.start + role, least[:, role], most[:, role], rng)

    def _draw_header(
        self, headers: Tokens, lines: Tokens, field: int, least: Tokens, most: Tokens | int, rng: Generator
    ) -> None:
        if (is_open := headers[:, field] == MASK).any():
            logits, values = self._logits(headers, lines)[0][:, field], np.arange(BINS)[:, None]
            logits[((values < least) | (values > most)).T] = -np.inf
            headers[is_open, field] = _drawn(logits[is_open], _HEADER_TEMPERATURE, rng)

    def _denoise(
        self, headers: Tokens, lines: Tokens, is_open: NDArray[np.bool_], temperatures: Reals, rng: Generator
    ) -> Reals:
        """Fills the open fields of `lines`, and returns each program's mean log-probability."""
        totals = np.maximum(is_open.sum((1, 2)), 1)
        keys = np.where(is_open, rng.random(lines.shape), 2).reshape(len(lines), -1)
        turns = keys.argsort(1).argsort(1).reshape(lines.shape)
        # The first fields decide the most, so they come almost one by one.
        steps = (np.cbrt(turns / totals[:, None, None]) * (_STEPS + 2) - 2).clip(0).astype(int)
        for step in range(_STEPS):
            if (now := is_open & (steps == step)).any():
                lines[now] = _drawn(self._logits(headers, lines)[1][now], temperatures[now.nonzero()[0], None], rng)
        sums = np.zeros(len(lines))
        for sweep in range(_SWEEPS):
            lines[now := is_open & (turns % _SWEEPS == sweep)] = MASK
            logits = self._logits(headers, lines)[1][now]
            lines[now] = drawn = _drawn(logits, _SWEEP_TEMPERATURE, rng)
            chances = np.take_along_axis(logits, drawn[:, None], 1)[:, 0] - np.logaddexp.reduce(logits, 1)
            sums += np.bincount(now.nonzero()[0], chances, len(lines))
        return sums / totals

    @torch.inference_mode()
    def _logits(self, headers: Tokens, lines: Tokens) -> list[NDArray[np.float32]]:
        inputs = (torch.tensor(each, device=self.device) for each in (headers, lines))
        return [each.float().cpu().numpy() for each in self.model.network(*inputs)]


def _drawn(logits: NDArray[np.float32], temperature: Reals | float, rng: Generator) -> Tokens:
    likely = np.where(logits >= logits.max(1, keepdims=True) + _RARE * np.maximum(temperature, 1) ** 3, logits, -np.inf)
    return (likely / temperature + rng.gumbel(size=logits.shape)).argmax(1)


def _with_slots(given: Tokens, header: Tokens) -> Tokens:
    """With a masked line for each that the header counts beyond them."""
    present = np.bincount(given[:, ROLE], minlength=len(ROLES))
    wanted = [
        (role, MASK if present[role] else rank)
        for role, count in enumerate(header[COUNTS] - present)
        for rank in range(count)
    ]
    slots = np.full((len(wanted), LINE_FIELDS), MASK)
    slots[:, [ROLE, RANK]] = np.reshape(wanted, (-1, 2))
    return np.concatenate([given, slots])


def _padded(programs: Sequence[Tokens], batch: int = 0) -> Tokens:
    lines = np.full((batch or len(programs), max(map(len, programs), default=0), LINE_FIELDS), MASK)
    for row, program in zip(lines, programs, strict=False):
        row[: len(program)] = program
    return lines
