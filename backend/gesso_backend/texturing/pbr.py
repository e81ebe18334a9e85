"""Taking the light out of painted views, and adding what kind of surface they show."""

import torch

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.progress import Reporter
from gesso_backend.images.colour import to_linear, to_srgb
from gesso_backend.models.protocols import Estimator
from gesso_backend.texturing.blended_views import SHARP, Canvas, match_tones
from gesso_backend.texturing.blending import reproject


def delighted(canvas: Canvas, estimator: Estimator, seed: int, reporter: Reporter, work: float) -> Canvas:
    """The same views with the same weights, so that the maps line up. `work` is reported for each."""
    layers = []
    for layer in canvas.layers:
        # Each is shown the finished paint, or the estimates would differ wherever the views still do.
        image = to_srgb(reproject(canvas.layers, layer, SHARP))
        estimate = estimator.estimate(image, torch.Generator().manual_seed(seed))
        if not estimate.isfinite().all():
            raise GessoError(Code.MODEL, "The PBR model returned NaN.", "Download it again, or paint without PBR.")
        layers.append(layer.showing(torch.cat([to_linear(estimate[:3]), estimate[3:]])))
        reporter.advance(work)
    return Canvas(canvas.surface, match_tones(layers), canvas.lenders)
