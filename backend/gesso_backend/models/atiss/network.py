"""The transformer, and the heads that choose the next piece one attribute after another."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gesso_backend.core.rooms.boxes import BOTTOM, SIZE, WIDTH
from gesso_backend.core.rooms.floor_plans import ROOM_TYPES
from gesso_backend.models.atiss import tokens as vocabulary
from gesso_backend.models.atiss.tokens import LEVELS, OFFSETS, PADDING, RELATIONS, SIZES, STOP, TURNS, WALL, Placing

SIDES = ("width", "depth", "height")
ATTRIBUTES = (*SIDES, "anchor", "level", "turn", "y", "x")  # after the class, in their order
Choose = Callable[[str, Tensor], Tensor]  # from an attribute and its logits to the bins, which are known or drawn
_CHANNELS, _HEADS, _LAYERS, _PAIR_CHANNELS = 128, 4, 4, 32
_DROPOUT = 0.2


@dataclass(frozen=True)
class EncodedRooms:
    tokens: Tensor  # (batch, tokens)
    boxes: Tensor  # (batch, tokens, 7)
    features: Tensor  # (batch, tokens, channels)
    summary: Tensor  # (batch, channels)
    setting: Tensor  # (batch, channels): only the source, the type and the area

    def repeated(self, count: int) -> "EncodedRooms":
        return EncodedRooms(*(one.expand(count, *one.shape[1:]) for one in vars(self).values()))


def _perceptron(inputs: int, outputs: int, hidden: int = _CHANNELS) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def _head(outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.LayerNorm(_CHANNELS), *_perceptron(_CHANNELS, outputs))


def _embedding(count: int) -> nn.Embedding:
    return nn.Embedding.from_pretrained(torch.randn(count, _CHANNELS) / 2, freeze=False)


class RelationLayer(nn.Module):
    """Attention that is biased by how two boxes lie to each other, and that passes that on with its values."""

    def __init__(self) -> None:
        super().__init__()
        self.norm, self.qkv = nn.LayerNorm(_CHANNELS), nn.Linear(_CHANNELS, 3 * _CHANNELS)
        self.bias = nn.Linear(_PAIR_CHANNELS, _HEADS)
        self.out = nn.Linear(_CHANNELS + _HEADS * _PAIR_CHANNELS, _CHANNELS)
        self.feed_forward = nn.Sequential(nn.LayerNorm(_CHANNELS), *_perceptron(_CHANNELS, _CHANNELS, 2 * _CHANNELS))
        self.dropout = nn.Dropout(_DROPOUT)

    def forward(self, features: Tensor, pairs: Tensor, is_padding: Tensor) -> Tensor:
        queries, keys, values = self.qkv(self.norm(features)).unflatten(-1, (3, _HEADS, -1)).permute(2, 0, 3, 1, 4)
        logits = queries @ keys.mT / keys.shape[-1] ** 0.5 + self.bias(pairs).permute(0, 3, 1, 2)
        weights = logits.masked_fill(is_padding[:, None, None], -torch.inf).softmax(-1)
        gathered = torch.cat([(weights @ values).transpose(1, 2), weights.transpose(1, 2) @ pairs], -1)
        features = features + self.dropout(self.out(gathered.flatten(2)))
        return features + self.dropout(self.feed_forward(features))


class RoomTransformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.token, self.room_type = _embedding(len(vocabulary.TOKENS)), _embedding(len(ROOM_TYPES))
        self.extent, self.pair = _perceptron(7, _CHANNELS), _perceptron(RELATIONS, _PAIR_CHANNELS, _PAIR_CHANNELS)
        self.layers, self.norm = nn.ModuleList(RelationLayer() for _ in range(_LAYERS)), nn.LayerNorm(_CHANNELS)
        self.source = _embedding(len(vocabulary.SOURCES) * len(ROOM_TYPES))
        self.inventory, self.area = _perceptron(3 * STOP + 1, _CHANNELS), nn.Linear(1, _CHANNELS)
        self.dropout = nn.Dropout(_DROPOUT)

        bins = dict.fromkeys(SIDES, len(SIZES)) | {"level": LEVELS, "turn": TURNS, "y": OFFSETS, "x": OFFSETS}
        self.heads = nn.ModuleDict({name: _head(count) for name, count in (bins | {"class": STOP + 1}).items()})
        counts = {"class": STOP, "level": LEVELS, "turn": TURNS, "y": OFFSETS}
        self.chosen = nn.ModuleDict({name: _embedding(count) for name, count in counts.items()})
        self.chosen_size = nn.ModuleList(_perceptron(2, _CHANNELS, 32) for _ in range(3))
        self.anchor_key, self.anchor_fit = nn.Linear(_CHANNELS, _CHANNELS), nn.Linear(2, _CHANNELS)
        self.anchor_head, self.chosen_anchor = _head(1), nn.Linear(_CHANNELS, _CHANNELS)
        self.neighbour, self.relation = _head(2 * _PAIR_CHANNELS), nn.Linear(RELATIONS, _PAIR_CHANNELS)

    def encode(self, tokens: Tensor, boxes: Tensor, room_types: Tensor, sources: Tensor) -> EncodedRooms:
        sizes, is_padding = boxes[..., SIZE], tokens == PADDING
        extents = torch.cat([(sizes + 0.1).log(), (sizes / 3).tanh(), boxes[..., BOTTOM, None]], -1)
        features = self.token(tokens) + self.extent(extents) + self.room_type(room_types)[:, None]
        pairs = self.pair(vocabulary.relations(boxes, boxes))
        for layer in self.layers:
            features = layer(features, pairs, is_padding)
        features = self.dropout(self.norm(features))

        # Attention averages, and so counts poorly.
        counts = F.one_hot(tokens, len(vocabulary.TOKENS))[..., :STOP].sum(1)
        areas = vocabulary.floor_areas(tokens, boxes).clamp(2, 120)
        fullness = 5 * vocabulary.covered_areas(tokens, boxes) / areas
        inventory = self.inventory(torch.column_stack([counts > 0, counts > 1, counts / 4, fullness]))
        mean = features.masked_fill(is_padding[..., None], 0).sum(1) / (~is_padding).sum(1, keepdim=True)
        # Only the heads know the source, so that what many rules teach about space also serves the few artists' rooms.
        setting = self.source(sources * len(ROOM_TYPES) + room_types) + self.area((areas[:, None] / 20).log())
        return EncodedRooms(tokens, boxes, features, self.dropout(mean + inventory) + setting, setting)

    def class_logits(self, rooms: EncodedRooms) -> Tensor:
        return self.heads["class"](rooms.summary)

    def place(
        self, rooms: EncodedRooms, classes: Tensor, choose: Choose, resize: Callable[[Tensor], Tensor] | None = None
    ) -> Tensor:
        """A box (batch, 7) of each class. `resize` may replace the sizes that were chosen, before they are placed."""
        # Without the summary, by which it would recognise a training room and recite that.
        query = rooms.setting + self.chosen["class"](classes)
        sizes = query.new_zeros(len(classes), 0, dtype=torch.float32)
        for name in SIDES:
            bins = choose(name, self.heads[name](query + self._sized(sizes)))
            sizes = torch.column_stack([sizes, SIZES.to(bins.device)[bins]])
        sizes = resize(sizes) if resize else sizes
        query = query + self._sized(sizes)

        spare = rooms.boxes[..., WIDTH] - sizes[:, :1]
        keys = self.anchor_key(rooms.features) + self.anchor_fit(torch.stack([spare * 5, spare / 2], -1).tanh())
        logits = self.anchor_head(keys + query[:, None])[..., 0].masked_fill(rooms.tokens > WALL, -torch.inf)
        anchors = torch.arange(len(classes), device=classes.device), choose("anchor", logits)
        query = query + self.chosen_anchor(rooms.features[anchors]) + self.token(rooms.tokens[anchors])

        bins_of = {}
        for name in ("level", "turn", "y"):
            bins_of[name] = choose(name, self.heads[name](query))
            query = query + self.chosen[name](bins_of[name])
        row = Placing(sizes, rooms.boxes[anchors], bins_of["level"], bins_of["turn"]).row(bins_of["y"])
        return row[anchors[0], choose("x", self.heads["x"](query) + self._suitability(row, rooms, query))]

    def _sized(self, sizes: Tensor) -> Tensor | int:
        sides = zip(self.chosen_size, sizes.T, strict=False)
        return sum(embed(torch.stack([side.log(), side - 1], 1)) for embed, side in sides)

    def _suitability(self, row: Tensor, rooms: EncodedRooms, query: Tensor) -> Tensor:
        """Logits for the boxes of a row, to which each token adds what it makes of having the box there."""
        biases, weights = self.neighbour(rooms.features + query[:, None]).chunk(2, -1)
        hidden = (self.relation(vocabulary.relations(row, rooms.boxes)) + biases[:, None]).relu()
        weights = weights.masked_fill((rooms.tokens == PADDING)[..., None], 0)
        return (hidden.flatten(2) @ weights.flatten(1)[..., None])[..., 0]
