"""TRELLIS and the starter shape generator, stage by stage. One network at a time has to be on the device."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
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
from gesso_backend.models.protocols import GeneratedShape, ShapeInputs
from gesso_backend.models.trellis import checkpoints, encoders
from gesso_backend.models.trellis.sampler import FlowCondition, FlowSampling, sample
from gesso_backend.models.trellis.slat_decoders import shape_from_cubes
from gesso_backend.models.trellis.sparse import Voxels
from gesso_backend.runtime.failures import finite, reading
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.runtime.networks import load_network
from gesso_backend.runtime.offload import LoadedModel

_MOST_VOXELS = 65_536  # twice what the second stage was trained on
_FILLED = 0.95  # the share of the starter's grid that its shapes span
_BLOCKOUT_NOISE = 0.72  # the time from which the starter redraws a blockout


class Trellis(LoadedModel):
    """The reporter's unit of work is one step of one sample."""

    def __init__(self, model: Model, models: ModelCache, _: Reporter) -> None:
        super().__init__([], models.device)
        self._models, self._folders, self._dtype = models, model.paths(), models.precision(model)
        with reading(self._folders["base"]):
            self._pipeline = records.read_json(self._folders["base"] / "pipeline.json")["args"]
            self.samplings = self._published = [
                FlowSampling(**self._pipeline[name]["params"])
                for name in ("sparse_structure_sampler", "slat_sampler")
                if name in self._pipeline
            ]

    @property
    def has_second_stage(self) -> bool:
        return len(self.samplings) > 1

    def generate(self, inputs: ShapeInputs, seeds: Sequence[int]) -> list[GeneratedShape]:
        chosen: dict[str, Any] = {"steps": inputs.steps, "cfg_strength": inputs.guidance and inputs.guidance - 1}
        chosen = {name: value for name, value in chosen.items() if value is not None}
        self.samplings = [replace(sampling, **chosen) for sampling in self._published]
        condition, blockout, splats_suffice = self.read(inputs.subject), inputs.blockout, inputs.splats_suffice
        if blend := inputs.blend:
            other = self.read(blend if isinstance(blend, str) else [blend])
            condition = condition.slerp_to(other.views[0], inputs.blend_weight)
        generators = [torch.Generator().manual_seed(seed) for seed in seeds]
        skips_first = blockout is not None and self.has_second_stage
        self.reporter.expect(len(seeds) * sum(sampling.steps for sampling in self.samplings[skips_first:]))
        if blockout and self.has_second_stage:
            side = self._resolution("slat_decoder_mesh")
            return self._detailed([surface_voxels(blockout, side)] * len(seeds), condition, generators, splats_suffice)
        logits = self.structures(condition, generators, blockout)
        if self.has_second_stage:
            return self._detailed([each > 0 for each in logits], condition, generators, splats_suffice)
        return [GeneratedShape(smooth_contour(each)) for each in logits]

    def read(self, subject: str | Sequence[Foreground]) -> FlowCondition:
        return self._read_prompt(subject) if isinstance(subject, str) else self._read_pictures(subject)

    def _read_pictures(self, foregrounds: Sequence[Foreground]) -> FlowCondition:
        size, pooled = self._pipeline.get("image_cond_size", 518), self._pipeline.get("image_cond_pool")
        pictures = [
            each.lines(size) if each.sketch and not self.has_second_stage else crop_to_foreground(each.cutout, size)[:3]
            for each in foregrounds
        ]
        with self._models.network(self._folders["pictures"], _load_encoder) as dino:
            views = [encoders.picture_tokens(dino, picture[None].to(self.device), pooled) for picture in pictures]
        return FlowCondition(views, torch.zeros_like(views[0][:, :1]))  # attention to equal tokens is attention to one

    def _read_prompt(self, prompt: str) -> FlowCondition:
        with self._models.network(folder := self._folders["prompts"], _load_encoder) as encoder:
            with reading(folder):
                tokenizer = AutoTokenizer.from_pretrained(folder, local_files_only=True)
            if isinstance(encoder, CLIPTextModel):
                *views, negative = encoders.clip_tokens(encoder, tokenizer, [prompt, ""]).split(1)
                return FlowCondition(views, negative)
            tokens = encoders.sentence_token(encoder, tokenizer, [prompt]).split(1)
        return FlowCondition(tokens, torch.zeros_like(tokens[0]))

    def structures(
        self, condition: FlowCondition, generators: Sequence[torch.Generator], blockout: TorchTriMesh | None = None
    ) -> list[Tensor]:
        """The first stage: (x, y, z) logits on the CPU, positive where a voxel is occupied."""
        self.reporter.stage("Generating the shape")
        known = self._encoded(blockout) if blockout else None
        with self._network("sparse_structure_flow_model") as flow:
            sizes, start = (1, flow.config.in_channels, *[flow.config.resolution] * 3), 1.0
            latents = [torch.randn(sizes, generator=generator).to(self.device) for generator in generators]
            if known is not None:
                start = _BLOCKOUT_NOISE
                latents = [known.lerp(noise, start) for noise in latents]
            latents = [sample(flow, each, condition, self.samplings[0], start, self._step) for each in latents]
        with self._network("sparse_structure_decoder") as decoder:
            return [finite(decoder(each))[0, 0].cpu() for each in latents]

    def _encoded(self, blockout: TorchTriMesh) -> Tensor:
        cells = self._resolution("sparse_structure_flow_model")
        with self._network("sparse_structure_encoder") as encoder:
            solid = coverage(blockout.scale_translate(_FILLED, 0), cells * encoder.config.stride)
            return encoder(solid[None, None].to(self.device))

    def _detailed(
        self, grids: list[Tensor], condition: FlowCondition, generators: list[torch.Generator], splats_suffice: bool
    ) -> list[GeneratedShape]:
        """The second stage."""
        if (most := max(int(grid.sum()) for grid in grids)) > _MOST_VOXELS:
            cause = f"The shape fills {most:,} voxels, and the limit is {_MOST_VOXELS:,}."
            raise GessoError(Code.MODEL, cause, "Try another seed, or a simpler picture or blockout.")
        self.reporter.stage("Adding detail")
        voxels = {take: Voxels(grid.nonzero().to(self.device)) for take, grid in enumerate(grids) if grid.any()}
        latents = {}
        with self._network("slat_flow_model") as flow:
            for take, own in voxels.items():
                noise = torch.randn(len(own), flow.config.in_channels, generator=generators[take]).to(self.device)
                latents[take] = sample(partial(flow, voxels=own), noise, condition, self.samplings[1], 1, self._step)

        mean, deviation = (
            torch.tensor(self._pipeline["slat_normalization"][name], device=self.device) for name in ("mean", "std")
        )
        latents, splats, shapes = {take: each * deviation + mean for take, each in latents.items()}, {}, {}
        self.reporter.stage("Decoding")
        with self._network("slat_decoder_gs") as decoder:
            for take, own in voxels.items():
                splats[take] = decoder.gaussians(finite(decoder(latents[take], own)), own).to_numpy()
        if not splats_suffice:
            with self._network("slat_decoder_mesh") as decoder:
                for take, own in voxels.items():
                    outputs, cubes = decoder(latents[take], own)
                    shapes[take] = shape_from_cubes(finite(outputs), cubes, decoder.cubes_across).to("cpu")
        return [GeneratedShape(shapes.get(take), splats.get(take)) for take in range(len(grids))]

    def _step(self, _latents: Tensor) -> None:
        self.reporter.advance(1)

    def _stem(self, role: str) -> Any:
        """By its last name alone: a text model names the image model's decoders under their first owner's account."""
        with reading(self._folders["base"]):
            name = PurePosixPath(self._pipeline["models"][role]).name
        return self._folders["decoders" if "decoder" in role and self.has_second_stage else "base"] / "ckpts" / name

    def _resolution(self, role: str) -> int:
        with reading(stem := self._stem(role)):
            return checkpoints.describe(stem)["args"]["resolution"]

    def _network(self, role: str) -> AbstractContextManager[Any]:
        return self._models.network(self._stem(role), partial(checkpoints.load, dtype=self._dtype))


def _load_encoder(folder: Path) -> Any:
    is_clip = AutoConfig.from_pretrained(folder, local_files_only=True).model_type.startswith("clip")
    # CLIP's file holds its picture half too.
    return load_network(CLIPTextModel if is_clip else AutoModel, folder, torch.float32, allow_unused=True)


def smooth_contour(logits: Tensor) -> TorchTriMesh:
    """Of the starter's solid, whose sigmoid is the share that each voxel is covered."""
    shares = F.interpolate(F.pad(logits.sigmoid(), (1,) * 6)[None, None], scale_factor=2, mode="trilinear")
    return contour_grid(0.33 - F.avg_pool3d(shares, 3, 1)[0, 0])  # below a half, since blurring thins what is thin
