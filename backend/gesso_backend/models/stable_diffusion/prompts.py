"""Prompts to embeddings, with CLIP. A prompt longer than its window is encoded in several, and used whole."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from gesso_backend.runtime.lockstep import in_lockstep


@dataclass(frozen=True)
class Embedding:
    tokens: Tensor  # (77 x windows, width)
    pooled: Tensor | None  # (width,), for SDXL


class PromptEncoder:
    def __init__(self, encoders: Sequence[tuple[Any, Any]], device: torch.device) -> None:
        """Pairs of a tokenizer and a text model: one for SD1.5, two for SDXL."""
        self._encoders, self._device = encoders, device
        self.networks = [network for _, network in encoders]
        self._xl = len(encoders) > 1

    def encode(self, prompts: Sequence[str]) -> dict[str, Embedding]:
        """By prompt. All get as many windows as the longest needs, so that they can share a batch."""
        tokenizer = self._encoders[0][0]
        longest = max(len(_ids(each, prompt)) for each, _ in self._encoders for prompt in prompts)
        windows = max(-(-longest // (tokenizer.model_max_length - 2)), 1)
        distinct = dict.fromkeys(prompts)
        return dict(zip(distinct, in_lockstep(partial(self._embed, each, windows) for each in distinct), strict=True))

    def _embed(self, prompt: str, windows: int) -> Embedding:
        outputs = [
            model(torch.tensor(_windows(tokenizer, prompt, windows), device=self._device), output_hidden_states=True)
            for tokenizer, model in self._encoders
        ]
        if not self._xl:
            return Embedding(outputs[0].last_hidden_state.flatten(0, 1), None)
        # SDXL reads both encoders' last layer but one, and was trained with zeros for "no prompt".
        tokens = torch.cat([output.hidden_states[-2] for output in outputs], 2).flatten(0, 1)
        return Embedding(tokens * bool(prompt), outputs[1].text_embeds[0] * bool(prompt))


def _ids(tokenizer: Any, prompt: str) -> list[int]:
    return tokenizer(prompt, add_special_tokens=False, verbose=False).input_ids


def _windows(tokenizer: Any, prompt: str, count: int) -> list[list[int]]:
    """Token ids, (count, 77): each window has its own start and end."""
    ids, room = _ids(tokenizer, prompt), tokenizer.model_max_length - 2
    pieces = [ids[start : start + room] for start in range(0, count * room, room)]
    start, end, padding = tokenizer.bos_token_id, tokenizer.eos_token_id, tokenizer.pad_token_id
    return [[start, *piece, end] + [padding] * (room - len(piece)) for piece in pieces]
