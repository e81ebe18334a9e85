"""TRELLIS and the starter shape generator, stage by stage. One network at a time has to be on the device."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import AutoConfig, AutoModel, AutoTokenizer, CLIPTextModel

from gesso_backend.core import records
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry.model import Model
from gesso_backend.geometry.flexicubes import contour_grid
from gesso_backend.geometry.remeshing import coverage, surface_voxels
from gesso_backend.geometry.tri_mesh import TorchTriMesh
from gesso_backend.images.foreground import Foreground, crop_to_foreground
from gesso_backend.models.protocols import GeneratedShape
from gesso_backend.models.trellis import checkpoints, encoders
from gesso_backend.models.trellis.layers import FlowBlock
from gesso_backend.models.trellis.sampler import FlowCondition, FlowSampling, sample
from gesso_backend.models.trellis.slat_decoders import WindowBlock, shape_from_cubes
from gesso_backend.models.trellis.sparse import SparseConv, Voxels
from gesso_backend.runtime.failures import reading, require_match
from gesso_backend.runtime.shelf import Shelf

_MOST_VOXELS = 65_536  # twice what the second stage was trained on
_FILLED = 0.95  # the share of the starter's grid that its shapes span
_BLOCKOUT_NOISE = 0.72  # the time from which the starter redraws a blockout


class Trellis:
    """The reporter's unit of work is one step of one sample."""

    def __init__(
        self, model: Model, device: torch.device, dtype: torch.dtype, reporter: Reporter, shelf: Shelf | None = None
    ) -> None:
        self._shelf = shelf or Shelf(device)
        self._folders, self._device, self._dtype, self._reporter = model.paths(), device, dtype, reporter
        with reading(self._folders["base"]):
            self._pipeline = records.read_json(self._folders["base"] / "pipeline.json")["args"]
            self.samplings = [
                FlowSampling(**self._pipeline[name]["params"])
                for name in ("sparse_structure_sampler", "slat_sampler")
                if name in self._pipeline
            ]

    @property
    def has_second_stage(self) -> bool:
        return len(self.samplings) > 1

    def tune(self, steps: int | None, guidance: float | None) -> None:
        """`guidance` is the usual scale, on which 1 is none."""
        chosen: dict[str, Any] = {"steps": steps, "cfg_strength": guidance and guidance - 1}
        chosen = {name: value for name, value in chosen.items() if value is not None}
        self.samplings = [replace(sampling, **chosen) for sampling in self.samplings]

    def read_pictures(self, foregrounds: Sequence[Foreground]) -> FlowCondition:
        size, pooled = self._pipeline.get("image_cond_size", 518), self._pipeline.get("image_cond_pool")
        pictures = [
            each.lines(size) if each.sketch and not self.has_second_stage else crop_to_foreground(each.cutout, size)[:3]
            for each in foregrounds
        ]
        with self._encoder("pictures") as dino:
            views = [encoders.picture_tokens(dino, picture[None].to(self._device), pooled) for picture in pictures]
        return FlowCondition(views, torch.zeros_like(views[0][:, :1]))  # attention to equal tokens is attention to one

    def read_prompts(self, prompts: list[str]) -> FlowCondition:
        with self._encoder("prompts") as encoder:
            with reading(self._folders["prompts"]):
                tokenizer = AutoTokenizer.from_pretrained(self._folders["prompts"], local_files_only=True)
            if isinstance(encoder, CLIPTextModel):
                *views, negative = encoders.clip_tokens(encoder, tokenizer, [*prompts, ""]).split(1)
                return FlowCondition(views, negative)
            tokens = encoders.sentence_token(encoder, tokenizer, prompts).split(1)
        return FlowCondition(tokens, torch.zeros_like(tokens[0]))

    def sculpt(
        self,
        condition: FlowCondition,
        seeds: Sequence[int],
        blockout: TorchTriMesh | None = None,
        splats_suffice: bool = False,
    ) -> list[GeneratedShape]:
        """One for each seed. `blockout` is closed, and spans -1..1."""
        generators = [torch.Generator().manual_seed(seed) for seed in seeds]
        skips_first = blockout is not None and self.has_second_stage
        self._reporter.expect(len(seeds) * sum(sampling.steps for sampling in self.samplings[skips_first:]))
        if blockout and self.has_second_stage:
            side = checkpoints.describe(self._stem("slat_decoder_mesh"))["args"]["resolution"]
            return self._detailed([surface_voxels(blockout, side)] * len(seeds), condition, generators, splats_suffice)
        logits = self.structures(condition, generators, blockout)
        if self.has_second_stage:
            return self._detailed([each > 0 for each in logits], condition, generators, splats_suffice)
        return [GeneratedShape(smooth_contour(each)) for each in logits]

    def structures(
        self, condition: FlowCondition, generators: Sequence[torch.Generator], blockout: TorchTriMesh | None = None
    ) -> list[Tensor]:
        """The first stage: (x, y, z) logits on the CPU, positive where a voxel is occupied."""
        self._reporter.stage("Sculpting")
        with self._network("sparse_structure_flow_model") as flow:
            sizes, start = (1, flow.config.in_channels, *[flow.config.resolution] * 3), 1.0
            latents = [torch.randn(sizes, generator=generator).to(self._device) for generator in generators]
            if blockout:
                known, start = self._encoded(blockout, flow.config.resolution), _BLOCKOUT_NOISE
                latents = [known.lerp(noise, start) for noise in latents]
            latents = [sample(flow, each, condition, self.samplings[0], start, self._step) for each in latents]
        with self._network("sparse_structure_decoder") as decoder:
            return [_finite(decoder(each))[0, 0].cpu() for each in latents]

    def _encoded(self, blockout: TorchTriMesh, cells: int) -> Tensor:
        with self._network("sparse_structure_encoder") as encoder:
            solid = coverage(blockout.scale_translate(_FILLED, 0), cells * encoder.config.stride)
            return encoder(solid[None, None].to(self._device))

    def _detailed(
        self, grids: list[Tensor], condition: FlowCondition, generators: list[torch.Generator], splats_suffice: bool
    ) -> list[GeneratedShape]:
        """The second stage."""
        if (most := max(int(grid.sum()) for grid in grids)) > _MOST_VOXELS:
            cause = f"The shape fills {most:,} voxels, and the limit is {_MOST_VOXELS:,}."
            raise GessoError(Code.MODEL, cause, "Try another seed, or a simpler picture or blockout.")
        self._reporter.stage("Adding detail")
        voxels = {take: Voxels(grid.nonzero().to(self._device)) for take, grid in enumerate(grids) if grid.any()}
        latents = {}
        with self._network("slat_flow_model") as flow:
            for take, own in voxels.items():
                noise = torch.randn(len(own), flow.config.in_channels, generator=generators[take]).to(self._device)
                latents[take] = sample(partial(flow, voxels=own), noise, condition, self.samplings[1], 1, self._step)

        mean, deviation = (
            torch.tensor(self._pipeline["slat_normalization"][name], device=self._device) for name in ("mean", "std")
        )
        latents, splats, shapes = {take: each * deviation + mean for take, each in latents.items()}, {}, {}
        self._reporter.stage("Decoding")
        with self._network("slat_decoder_gs") as decoder:
            for take, own in voxels.items():
                splats[take] = decoder.gaussians(_finite(decoder(latents[take], own)), own).to_numpy()
        if not splats_suffice:
            with self._network("slat_decoder_mesh") as decoder:
                for take, own in voxels.items():
                    outputs, cubes = decoder(latents[take], own)
                    shapes[take] = shape_from_cubes(_finite(outputs), cubes, decoder.cubes_across).to("cpu")
        return [GeneratedShape(shapes.get(take), splats.get(take)) for take in range(len(grids))]

    def _step(self, _latents: Tensor) -> None:
        self._reporter.advance(1)

    def _stem(self, role: str) -> Any:
        """By its last name alone: a text model names the image model's decoders under their first owner's account."""
        with reading(self._folders["base"]):
            name = PurePosixPath(self._pipeline["models"][role]).name
        return self._folders["decoders" if "decoder" in role and self.has_second_stage else "base"] / "ckpts" / name

    def _network(self, role: str) -> AbstractContextManager[Any]:
        return self._on_device(self._stem(role), partial(checkpoints.load, dtype=self._dtype))

    def _encoder(self, role: str) -> AbstractContextManager[Any]:
        return self._on_device(self._folders[role], _load_encoder)

    @contextmanager
    def _on_device(self, path: Path, load: Callable[[Path], Any]) -> Iterator[Any]:
        with reading(path):
            network = self._shelf.get(path, partial(load, path))
        with ExitStack() as hooks:
            for layer in network.modules():  # one step can take minutes on a processor
                if isinstance(layer, FlowBlock | WindowBlock | SparseConv | torch.nn.Conv3d):
                    hooks.enter_context(layer.register_forward_pre_hook(lambda *_: self._reporter.check_cancelled()))
            yield network.to(self._device)
        self._shelf.tidy()


def _load_encoder(folder: Path) -> Any:
    is_clip = AutoConfig.from_pretrained(folder, local_files_only=True).model_type.startswith("clip")
    network, report = (CLIPTextModel if is_clip else AutoModel).from_pretrained(
        folder, dtype=torch.float32, use_safetensors=True, local_files_only=True, output_loading_info=True
    )
    require_match(folder, report["missing_keys"], ())  # CLIP's file holds its picture half too
    return network


def smooth_contour(logits: Tensor) -> TorchTriMesh:
    """Of the starter's solid, whose sigmoid is the share that each voxel is covered."""
    shares = F.interpolate(F.pad(logits.sigmoid(), (1,) * 6)[None, None], scale_factor=2, mode="trilinear")
    return contour_grid(0.33 - F.avg_pool3d(shares, 3, 1)[0, 0])  # below a half, since blurring thins what is thin


def _finite(values: Tensor) -> Tensor:
    if not values.isfinite().all():
        cause = "The model returned NaN instead of a shape."
        raise GessoError(Code.MODEL, cause, "Check that its files are whole, or try less guidance.")
    return values
