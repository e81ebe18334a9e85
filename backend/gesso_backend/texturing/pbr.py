"""Taking the light out of painted views, and adding what kind of surface they show."""

from dataclasses import replace

import torch
from torch import Tensor

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.progress import Reporter
from gesso_backend.images.colour import to_linear, to_srgb
from gesso_backend.models.protocols import ImageEstimator
from gesso_backend.texturing.blended_views import BlendedViews, match_tones, with_tones_of
from gesso_backend.texturing.surface_paint import TONE_CELLS, CloseView, SurfacePaint


def estimate_pbr(
    paint: SurfacePaint, estimator: ImageEstimator, seed: int, reporter: Reporter, work: float
) -> SurfacePaint:
    """The same views with the same weights, so that the maps line up. `work` is reported for each."""

    def estimated(image: Tensor) -> Tensor:
        estimate = estimator.estimate(image, torch.Generator().manual_seed(seed))
        if not estimate.isfinite().all():
            raise GessoError(Code.MODEL, "The PBR model returned NaN.", "Download it again, or paint without PBR.")
        reporter.advance(work)
        return estimate

    blended, projections = paint.blended, []
    for projection in blended.projections:
        # Each is shown the finished paint, or the estimates would differ wherever the views still do.
        estimate = estimated(to_srgb(blended.blend.reproject([projection.view], projection.image[None])[0]))
        projections.append(replace(projection, image=torch.cat([to_linear(estimate[:3]), estimate[3:]])))
    unlit = SurfacePaint(BlendedViews(blended.surface, match_tones(projections), blended.fill_from), paint.tiling)
    for view, pixels in map(CloseView.on_device, paint.close_views):
        (mask, points), estimate = view.points(), estimated(pixels[:3])
        beneath = view.image(unlit.values(paint.tiling.on_piece(points)))
        unlit.close_views.append(
            CloseView.of(view, points.positions, with_tones_of(beneath, estimate, mask, TONE_CELLS), pixels[3:])
        )
    return unlit
