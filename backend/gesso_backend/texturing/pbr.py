"""Taking the light out of painted views, and adding what kind of surface they show."""

from dataclasses import replace

import torch

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.progress import Reporter
from gesso_backend.images.colour import to_linear, to_srgb
from gesso_backend.models.protocols import ImageEstimator
from gesso_backend.texturing.blended_views import SHARP, BlendedViews, match_tones
from gesso_backend.texturing.blending import reproject


def estimate_pbr(
    blended: BlendedViews, estimator: ImageEstimator, seed: int, reporter: Reporter, work: float
) -> BlendedViews:
    """The same views with the same weights, so that the maps line up. `work` is reported for each."""
    projections = []
    for projection in blended.projections:
        # Each is shown the finished paint, or the estimates would differ wherever the views still do.
        image = to_srgb(reproject(blended.projections, projection, SHARP))
        estimate = estimator.estimate(image, torch.Generator().manual_seed(seed))
        if not estimate.isfinite().all():
            raise GessoError(Code.MODEL, "The PBR model returned NaN.", "Download it again, or paint without PBR.")
        projections.append(replace(projection, image=torch.cat([to_linear(estimate[:3]), estimate[3:]])))
        reporter.advance(work)
    return BlendedViews(blended.surface, match_tones(projections), blended.fill_from)
