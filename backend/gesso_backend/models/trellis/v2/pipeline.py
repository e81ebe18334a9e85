"""TRELLIS.2: from pictures to a raw mesh with a PBR material, or to a material for a mesh that exists."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import torch
from torch import Tensor

from gesso_backend.core import records
from gesso_backend.core.data import MaterialPoints
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry.hub_repos import HubRepo
from gesso_backend.core.registry.model import Model
from gesso_backend.geometry.remeshing import surface_voxels
from gesso_backend.geometry.tri_mesh import TorchTriMesh
from gesso_backend.images.colour import to_bytes
from gesso_backend.images.foreground import Foreground
from gesso_backend.models.protocols import GeneratedShape, ShapeInputs
from gesso_backend.models.trellis import checkpoints
from gesso_backend.models.trellis.sampler import FlowCondition
from gesso_backend.models.trellis.v2 import conditioning
from gesso_backend.models.trellis.v2.dual_grid import VoxelMaterial
from gesso_backend.models.trellis.v2.stages import COARSE, FINE, Stages
from gesso_backend.models.trellis.v2.voxeliser import SPAN, DualGrid, voxelise
from gesso_backend.runtime import devices
from gesso_backend.runtime.failures import reading
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.runtime.offload import LoadedModel

_UNLISTED = {"shape_slat_encoder": "shape_enc_next_dc_f16c32_fp16"}  # by pipeline.json, which is for meshes


class Trellis2(LoadedModel):
    """The reporter's unit of work is one step of one sample."""

    def __init__(self, model: Model, models: ModelCache, _: Reporter) -> None:
        super().__init__([], models.device)
        self._models, self._paths, dtype = models, model.paths(), models.precision(model)
        # The flows may overflow in fp16, and the decoders were trained in it: bfloat16 has too few digits for them.
        self._flow_dtype = devices.wide_precision(self.device) if dtype == torch.float16 else dtype
        self._decoder_dtype = torch.float32 if dtype == torch.bfloat16 else dtype
        if isinstance(encoder := model.parts["pictures"], HubRepo):  # the user's own is a file already
            self._paths["pictures"] /= encoder.files[0]
        with reading(self._paths["base"]):
            self._arguments = records.read_json(self._paths["base"] / "pipeline.json")["args"]
        self._voxelised: tuple[bytes, DualGrid] | None = None  # the last mesh's digest and grid, for its next take

    def generate(self, inputs: ShapeInputs, seeds: Sequence[int]) -> list[GeneratedShape]:
        assert not isinstance(inputs.subject, str) and not isinstance(inputs.blend, str)
        resolution = inputs.resolution or FINE
        sizes = [COARSE, FINE] if resolution > COARSE else [COARSE]
        conditions = {size: self._read(inputs.subject, size) for size in sizes}
        if inputs.blend:
            others = {size: self._read([inputs.blend], size).views[0] for size in sizes}
            conditions = {size: conditions[size].slerp_to(others[size], inputs.blend_weight) for size in sizes}
        generator = torch.Generator()
        stages = self._stages(conditions, generator, inputs.steps, inputs.guidance)
        flows = ["sparse_structure"] * (not inputs.blockout) + ["shape_slat"] * len(sizes) + ["tex_slat"]
        with reading(self._paths["base"]):
            self.reporter.expect(len(seeds) * sum(stages.sampling(flow).steps for flow in flows))
        made = []
        for seed in seeds:
            generator.manual_seed(seed)
            made.append(self._generated(stages, inputs.blockout, resolution))
        return made

    def generate_texture(
        self, shape: TorchTriMesh, picture: Foreground, resolution: int, steps: int | None, seed: int
    ) -> Callable[[Tensor], Tensor]:
        self.reporter.stage("Voxelising")
        grid = self._grid(shape.scale_translate(SPAN / 2, 0), resolution).to(self.device)
        if not len(grid.voxels):
            cause = "The meshes are too thin or too scattered to fill any voxel."
            raise GessoError(Code.INPUT, cause, "Paint fewer things at once, or choose an image model.")
        self.reporter.stage("Generating the material")
        size = COARSE if resolution == COARSE else FINE
        stages = self._stages({size: self._read([picture], size)}, torch.Generator().manual_seed(seed), steps, None)
        with reading(self._paths["base"]):
            self.reporter.expect(stages.sampling("tex_slat").steps)
        latents = stages.encoded(grid, resolution)
        material = VoxelMaterial(*stages.decoded_on(grid, latents, stages.material(latents)), resolution)
        return lambda positions: material.at(positions * (SPAN / 2))

    def _grid(self, shape: TorchTriMesh, resolution: int) -> DualGrid:
        parts = b"%d" % resolution, shape.positions.numpy().tobytes(), shape.triangles.numpy().tobytes()
        digest = hashlib.sha256(b"".join(parts)).digest()
        if not self._voxelised or self._voxelised[0] != digest:
            self._voxelised = digest, voxelise(shape, resolution, self.reporter.check_cancelled)
        return self._voxelised[1]

    def _stages(
        self,
        conditions: dict[int, FlowCondition],
        generator: torch.Generator,
        steps: int | None,
        guidance: float | None,
    ) -> Stages:
        def noise(shape: tuple[int, ...]) -> Tensor:
            return torch.randn(shape, generator=generator).to(self.device)

        return Stages(
            self._arguments, self._network, conditions, noise, steps, guidance, lambda _: self.reporter.advance(1)
        )

    def _generated(self, stages: Stages, blockout: TorchTriMesh | None, resolution: int) -> GeneratedShape:
        self.reporter.stage("Generating the shape")
        with reading(stem := self._stem(f"shape_slat_flow_model_{COARSE}")):
            side = checkpoints.describe(stem)["args"]["resolution"]
        cells = surface_voxels(blockout, side).nonzero().to(self.device) if blockout else stages.structure(side)
        self.reporter.stage("Adding detail")
        if not len((latents := stages.shape(cells, resolution)).cells):
            return GeneratedShape()
        self.reporter.stage("Generating the material")
        material = stages.material(latents)
        self.reporter.stage("Decoding")
        mesh, values, _ = stages.decoded(latents, material)
        return GeneratedShape(mesh, material=MaterialPoints(mesh.positions.numpy(), to_bytes(values)), is_raw=True)

    def _read(self, foregrounds: Sequence[Foreground], size: int) -> FlowCondition:
        pictures = [conditioning.resized(conditioning.on_black(each.cutout), size) for each in foregrounds]
        with self._models.network(self._paths["pictures"], conditioning.load_dinov3) as dino:
            views = [conditioning.dinov3_tokens(dino, picture.to(self.device)) for picture in pictures]
        negative = torch.zeros_like(views[0][:, :1])  # attention to equal tokens is attention to one
        return FlowCondition(views, negative, saves_memory=self._models.oom_retries > 0)

    def _stem(self, role: str) -> Any:
        with reading(self._paths["base"]):
            name = _UNLISTED.get(role) or PurePosixPath(self._arguments["models"][role]).name
        return self._paths["decoders" if role == "sparse_structure_decoder" else "base"] / "ckpts" / name

    def _network(self, role: str) -> AbstractContextManager[Any]:
        dtype = self._flow_dtype if "flow" in role else self._decoder_dtype
        return self._models.network(self._stem(role), partial(checkpoints.load, dtype=dtype))
