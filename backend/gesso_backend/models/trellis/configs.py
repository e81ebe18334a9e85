"""The networks' sizes, under the names that their JSON files use."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class FlowConfig:
    resolution: int
    in_channels: int
    out_channels: int
    model_channels: int
    cond_channels: int
    num_blocks: int
    num_heads: int
    patch_size: int = 1
    mlp_ratio: float = 4
    qk_rms_norm: bool = False
    qk_rms_norm_cross: bool = False
    io_block_channels: list[int] = field(default_factory=list)  # the second stage's alone
    num_io_res_blocks: int = 0
    predicts_sample: bool = False  # the starter's alone, which is too narrow to carry the noise through its layers
    share_mod: bool = False  # TRELLIS.2's alone: the time is projected once, for all the blocks


@dataclass(frozen=True)
class StructureConfig:
    """Of the first stage's decoder, and of the starter's encoder."""

    latent_channels: int
    channels: list[int]  # the grid doubles between each two
    num_res_blocks: int
    num_res_blocks_middle: int
    out_channels: int = 1

    @property
    def stride(self) -> int:
        """A latent cell's side, in voxels."""
        return 2 ** (len(self.channels) - 1)


@dataclass(frozen=True)
class DecoderConfig:
    """Of the second stage's decoders."""

    resolution: int
    model_channels: int
    latent_channels: int
    num_blocks: int
    num_heads: int
    window_size: int
    representation_config: dict[str, Any]
    mlp_ratio: float = 4


@dataclass(frozen=True)
class SparseVaeConfig:
    """Of TRELLIS.2's encoder and decoders. Each list has an entry for each level, in the order in which they run."""

    model_channels: list[int]
    num_blocks: list[int]
    latent_channels: int
    out_channels: int = 7  # the shape decoder's file names neither of these
    pred_subdiv: bool = True
