"""MoGe-2 as a `DepthEstimator`."""

from torch import Tensor

from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry.model import Model
from gesso_backend.models.moge import checkpoints
from gesso_backend.models.moge.camera_fit import fit_camera
from gesso_backend.models.moge.network import PointMap
from gesso_backend.models.protocols import DepthEstimate
from gesso_backend.runtime.failures import finite
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.runtime.offload import LoadedModel

FILE = "geometry_estimation/moge_2_vitl_normal_fp16.safetensors"
_FEWEST_TOKENS, _MOST_TOKENS = 1200, 3600  # as it was trained
_NARROWEST, _WIDEST, _USUAL = 1, 170, 60  # fields of view, in degrees


class Moge(LoadedModel):
    def __init__(self, model: Model, models: ModelCache, _: Reporter) -> None:
        super().__init__([checkpoints.load(model.paths()["base"] / FILE, models.precision(model))], models.device)

    def estimate_depth(self, image: Tensor, fov: float | None, detail: float) -> DepthEstimate:
        tokens = int(_FEWEST_TOKENS + detail * (_MOST_TOKENS - _FEWEST_TOKENS))
        output = self.networks[0](image.to(self.device), tokens)
        raw = PointMap(**{name: finite(each.cpu()) for name, each in vars(output).items()})
        fit = fit_camera(raw, fov)
        if is_assumed := fov is None and not _NARROWEST <= fit.fov <= _WIDEST:  # as for a flat wall
            fit = fit_camera(raw, _USUAL)
        return DepthEstimate(fit.depth, fit.normals * fit.normals.new_tensor([1, -1, -1]), fit.fov, is_assumed)
