"""The model that paints a request, which also depends on the device and on whether the meshes are a room."""

from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.model import Model
from gesso_backend.features.texture import multi_view_models, texture_generators
from gesso_backend.features.texture.spec import TextureRequest
from gesso_backend.geometry.device_mesh import DeviceMesh
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.texturing.planning import rooms
from gesso_backend.texturing.planning.outside import coverage_samples

_SURVEY_SIZE = 128


def choose(request: TextureRequest, models: ModelCache, reporter: Reporter) -> tuple[Model, list[str]]:
    """With a note if it takes the place of a multi-view model."""
    options = request.options
    model, reason = models.best(options.candidates()), ""
    if texture_generators.is_one(model):
        return model, []
    if model.base and not request.finishing:
        model.require_fit(models.description)
        if _has_interior(request, models, reporter):
            reason = "paint the inside of a room"
            if options.model != catalogue.AUTO:
                raise multi_view_models.refusal(model, reason)
            model = models.best(options.denoisers())
    if model.base or not (passed_over := multi_view_models.wanted(options)):
        return model, []
    reason = reason or multi_view_models.obstacle(passed_over[0], options)
    why = f"cannot {reason}" if reason else "does not fit this device"
    return model, [f"{passed_over[0].label} {why}, so {model.label} painted."]


def _has_interior(request: TextureRequest, models: ModelCache, reporter: Reporter) -> bool:
    surface = DeviceMesh.from_mesh(request.mesh, models.device)
    samples = coverage_samples(surface)
    return bool(rooms.interior_views(surface, samples, _SURVEY_SIZE, request.unit, reporter.check_cancelled))
