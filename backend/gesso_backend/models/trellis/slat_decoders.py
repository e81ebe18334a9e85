"""From structured latents to Gaussian splats or to a mesh. Both lie in -0.5..0.5, with Z up."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gesso_backend.geometry.flexicubes import CORNERS, Field, Weights, contour
from gesso_backend.geometry.tri_mesh import TorchTriMesh
from gesso_backend.geometry.voxel_index import distinct
from gesso_backend.models.trellis.configs import DecoderConfig
from gesso_backend.models.trellis.layers import (
    BLOCK_EPS,
    FeedForward,
    Linear,
    SelfAttention,
    layer_norm,
    position_embedding,
)
from gesso_backend.models.trellis.sparse import PointwiseConv, SparseConv, Voxels, VoxelWindows
from gesso_backend.rendering.splats.gaussians import Gaussians

_SPLAT_FIELDS = {"_xyz": 3, "_features_dc": 3, "_scaling": 3, "_rotation": 4, "_opacity": 1}
_CUBE_FIELDS = [8, 8 * 3, 12, 8, 1, 8 * 6]  # distances, deformations, three kinds of weight, colours and normals


class WindowBlock(nn.Module):
    def __init__(self, config: DecoderConfig) -> None:
        super().__init__()
        self.attn = SelfAttention(config.model_channels, config.num_heads)
        self.mlp = FeedForward(config.model_channels, config.mlp_ratio)

    def forward(self, features: Tensor, windows: VoxelWindows) -> Tensor:
        features = features + self.attn(layer_norm(features, BLOCK_EPS)[None], windows)[0]
        return features + self.mlp(layer_norm(features, BLOCK_EPS))


class _SlatDecoder(nn.Module):
    def __init__(self, config: DecoderConfig) -> None:
        super().__init__()
        self.config = config
        self.input_layer = Linear(config.latent_channels, config.model_channels)
        self.blocks = nn.ModuleList(WindowBlock(config) for _ in range(config.num_blocks))

    def trunk(self, latents: Tensor, voxels: Voxels) -> Tensor:
        size = self.config.window_size
        layouts = voxels.windows(size, 0), voxels.windows(size, size // 2)
        features = self.input_layer(latents) + position_embedding(voxels.coordinates, self.config.model_channels)
        for index, block in enumerate(self.blocks):
            features = block(features, layouts[index % 2])
        return features


class GaussianDecoder(_SlatDecoder):
    offset_perturbation: Tensor

    def __init__(self, config: DecoderConfig) -> None:
        super().__init__(config)
        count, reach = (config.representation_config[name] for name in ("num_gaussians", "voxel_size"))
        self.out_layer = Linear(config.model_channels, count * sum(_SPLAT_FIELDS.values()))
        hammersley = [[index / count, radical_inverse(index, 2), radical_inverse(index, 3)] for index in range(count)]
        self.register_buffer("offset_perturbation", ((2 * torch.tensor(hammersley) - 1) / reach).atanh())

    def forward(self, latents: Tensor, voxels: Voxels) -> Tensor:
        return self.out_layer(layer_norm(self.trunk(latents, voxels)))

    def gaussians(self, outputs: Tensor, voxels: Voxels) -> Gaussians:
        """From what `forward` gave. Each voxel's splats follow one another."""
        constants, count = self.config.representation_config, len(self.offset_perturbation)
        parts = zip(_SPLAT_FIELDS, outputs.split([count * size for size in _SPLAT_FIELDS.values()], 1), strict=True)
        offsets, sh_coeffs, scales, rotations, opacities = (
            part.unflatten(1, (count, -1)) * constants["lr"][name] for name, part in parts
        )
        offsets = (offsets + self.offset_perturbation).tanh() * constants["voxel_size"] / 2
        scales = F.softplus(scales + math.log(math.expm1(constants["scaling_bias"])))
        fields = (
            (voxels.coordinates[:, None] + 0.5 + offsets) / self.config.resolution - 0.5,
            (scales**2 + constants["3d_filter_kernel_size"] ** 2).sqrt(),
            F.normalize(rotations + rotations.new_tensor([1, 0, 0, 0]), dim=2),
            (opacities + math.log(constants["opacity_bias"] / (1 - constants["opacity_bias"]))).sigmoid()[..., 0],
            sh_coeffs[:, :, None],
        )
        return Gaussians(*(field.flatten(0, 1) for field in fields))


def radical_inverse(number: int, base: int) -> float:
    """The number's digits, mirrored about the point."""
    return (number % base + radical_inverse(number // base, base)) / base if number else 0.0


class VoxelGroupNorm(nn.GroupNorm):
    """Its statistics span all the voxels."""

    def __init__(self, width: int) -> None:
        super().__init__(32, width)

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(input.T[None])[0].T


class Subdivision(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.act_layers = nn.Sequential(VoxelGroupNorm(inputs), nn.SiLU())
        self.out_layers = nn.ModuleList(
            [SparseConv(inputs, outputs), VoxelGroupNorm(outputs), nn.SiLU(), SparseConv(outputs, outputs)]
        )
        self.skip_connection = PointwiseConv(inputs, outputs)

    def forward(self, features: Tensor, children: Voxels) -> Tensor:
        first, norm, activation, second = self.out_layers
        # Children start as copies of their parent, so reading its row saves making eight of each.
        hidden = first(self.act_layers(features), children.neighbours // 8)
        hidden = second(activation(norm(hidden)), children.neighbours)
        return (hidden.unflatten(0, (-1, 8)) + self.skip_connection(features)[:, None]).flatten(0, 1)


class MeshDecoder(_SlatDecoder):
    def __init__(self, config: DecoderConfig) -> None:
        super().__init__(config)
        width = config.model_channels
        self.upsample = nn.ModuleList([Subdivision(width, width // 4), Subdivision(width // 4, width // 8)])
        self.out_layer = Linear(width // 8, sum(_CUBE_FIELDS))

    @property
    def cubes_across(self) -> int:
        return self.config.resolution * 2 ** len(self.upsample)

    def forward(self, latents: Tensor, voxels: Voxels) -> tuple[Tensor, Tensor]:
        """What `shape_from_cubes` takes: each cube's numbers, and its coordinates."""
        features = self.trunk(latents, voxels)
        for subdivision in self.upsample:
            voxels = voxels.children()
            features = subdivision(features, voxels)
        return self.out_layer(features), voxels.coordinates


def shape_from_cubes(outputs: Tensor, cubes: Tensor, across: int) -> TorchTriMesh:
    """Each cube has an opinion on its corners, and a grid point takes the mean of those."""
    distances, deformations, edge_weights, corner_weights, split_weights, colours = outputs.split(_CUBE_FIELDS, 1)
    opinions = [distances[..., None] - 1 / across, deformations.view(-1, 8, 3), colours.view(-1, 8, 6)[..., :3]]
    points, rows = distinct(cubes[:, None] + cubes.new_tensor(CORNERS))
    rows = rows.flatten()
    totals = outputs.new_zeros(len(points), 7).index_add_(0, rows, torch.cat(opinions, 2).flatten(0, 1))
    # The last row is for points that no cube touches, which lie outside.
    means = torch.cat([totals / rows.bincount()[:, None], totals.new_tensor([[1, 0, 0, 0, 0, 0, 0]])])
    field = Field(points, means[:, 0], means[:, 1:4].tanh() / 2, means[:, 4:].sigmoid())
    weights = Weights(
        cubes, 1 + 0.99 * corner_weights.tanh(), 1 + 0.99 * edge_weights.tanh(), 0.005 + 0.99 * split_weights.sigmoid()
    )
    return contour(field, across, weights).scale_translate(1 / across, -0.5)
