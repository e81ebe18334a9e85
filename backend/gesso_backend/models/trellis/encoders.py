"""From pictures and prompts to condition tokens, (batch, tokens, width)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from gesso_backend.images.colour import imagenet_normalised
from gesso_backend.models.trellis.layers import layer_norm


def picture_tokens(dino: Any, pictures: Tensor, pooled: int | None = None) -> Tensor:
    """DINOv2's, from before its final norm. `pooled`: the side of the grid to which the patches are averaged."""
    tokens = dino.encoder(dino.embeddings(imagenet_normalised(pictures).to(dino.dtype))).last_hidden_state
    tokens = layer_norm(tokens)
    if pooled is None:
        return tokens
    side = pictures.shape[-1] // dino.config.patch_size
    patches = F.adaptive_avg_pool2d(tokens[:, -(side**2) :].mT.unflatten(2, (side, side)), pooled)
    return layer_norm(torch.cat([tokens[:, :1], patches.flatten(2).mT], 1))


def clip_tokens(encoder: Any, tokenizer: Any, prompts: list[str]) -> Tensor:
    """With no attention mask, as TRELLIS's text models were trained."""
    ids = tokenizer(prompts, max_length=77, padding="max_length", truncation=True, return_tensors="pt").input_ids
    return encoder(ids.to(encoder.device)).last_hidden_state.float()


def sentence_token(encoder: Any, tokenizer: Any, prompts: list[str]) -> Tensor:
    """One token for each prompt: the mean of MiniLM's."""
    batch = tokenizer(prompts, padding=True, truncation=True, return_tensors="pt").to(encoder.device)
    mask = batch.attention_mask[..., None]
    return layer_norm((encoder(**batch).last_hidden_state * mask).sum(1, keepdim=True) / mask.sum(1, keepdim=True))
