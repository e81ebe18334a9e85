"""The tokenizer and the text encoder, which are made before the denoiser and then left alone."""

import json
import logging
from pathlib import Path
from typing import Any

import tokenizers
import torch
import torch.nn.functional as F
import transformers
from torch import Tensor

from training.image_model.networks import TEXT_WIDTH, new_text_encoder
from training.image_model.vocabulary import Vocabulary
from training.optimiser import Budget, Muon, schedule
from training.rng import Rng

END_OF_WORD = "</w>"
START_OF_TEXT = "<|startoftext|>"
END_OF_TEXT = "<|endoftext|>"

log = logging.getLogger(__name__)


def make_tokenizer(vocabulary: Vocabulary, folder: Path) -> Any:
    """Write and load a tokenizer in CLIP's format, in which every meaningful word is one token."""
    meaningful = [word for synonyms in vocabulary.meanings for word in synonyms]
    merges = _learn_merges((meaningful + vocabulary.common_words) * 100 + vocabulary.filler_words)
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    word_ends = [letter + END_OF_WORD for letter in alphabet]
    merged = [left + right for left, right in merges]
    tokens = dict.fromkeys([*alphabet, *word_ends, *merged, START_OF_TEXT, END_OF_TEXT])
    config = {"tokenizer_class": "CLIPTokenizer", "model_max_length": 77, "pad_token": END_OF_TEXT}
    files = {
        "vocab.json": json.dumps({token: index for index, token in enumerate(tokens)}),
        "merges.txt": "#version: 0.2\n" + "".join(f"{left} {right}\n" for left, right in merges),
        "tokenizer_config.json": json.dumps(config),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).write_text(content, encoding="utf-8")

    tokenizer = transformers.CLIPTokenizer.from_pretrained(folder)
    if split := [word for word in meaningful if len(tokenizer.tokenize(word)) != 1]:
        raise ValueError(f"These words do not fit in one token each: {', '.join(split)}")
    return tokenizer


def _learn_merges(words: list[str]) -> list[list[str]]:
    learner = tokenizers.Tokenizer(tokenizers.models.BPE(end_of_word_suffix=END_OF_WORD))
    learner.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=1500, end_of_word_suffix=END_OF_WORD, show_progress=False)
    learner.train_from_iterator(words, trainer)
    merges: list[list[str]] = json.loads(learner.to_str())["model"]["merges"]
    return merges


def tokenize(tokenizer: Any, captions: list[str], device: torch.device) -> Tensor:
    """Token ids, (captions, 77)."""
    return torch.tensor(tokenizer(captions, padding="max_length", truncation=True)["input_ids"], device=device)


def train_text_encoder(vocabulary: Vocabulary, tokenizer: Any, rng: Rng, batch: int, budget: Budget) -> Any:
    """Teach each position the sum of a random code for each meaning so far.

    Synonyms then agree and other words change nothing, which the denoising loss would take far longer to teach.
    """
    codes = torch.zeros(len(tokenizer), TEXT_WIDTH, device=rng.device)
    codes[tokenizer.bos_token_id] = 0.5 * rng.normal(TEXT_WIDTH)
    for synonyms in vocabulary.meanings:
        codes[tokenizer.convert_tokens_to_ids([word + END_OF_WORD for word in synonyms])] = rng.normal(TEXT_WIDTH)

    encoder = new_text_encoder(tokenizer).to(rng.device)
    optimiser = Muon(encoder.parameters())
    for step in schedule(optimiser, 4e-3, budget):
        captions = [vocabulary.random_caption(finish) for finish in vocabulary.random_finishes(batch)]
        tokens = tokenize(tokenizer, captions, rng.device)
        loss = F.mse_loss(encoder(tokens)[0], F.layer_norm(codes[tokens].cumsum(1), [TEXT_WIDTH]))
        optimiser.step(loss)
        if step % 500 == 0:
            log.info("text encoder: step %d, loss %.4f", step, loss.item())
    return encoder
