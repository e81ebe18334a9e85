"""The model fills in the plan around what is given. That is repaired, traced and raised."""

from dataclasses import replace

import numpy as np
import shapely
import torch
from numpy.typing import NDArray

from gesso_backend.core import recipes
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import seed_or_random
from gesso_backend.core.progress import Reporter
from gesso_backend.core.towns.areas import TownPlan
from gesso_backend.core.towns.ground_plans import BUILDING, GROUND, UNDECIDED
from gesso_backend.features.town import outlines
from gesso_backend.features.town.blockout import block_out
from gesso_backend.features.town.drawing import drawn_classes
from gesso_backend.features.town.repair import repair
from gesso_backend.features.town.spec import TownOptions, TownRequest, TownResult
from gesso_backend.models.protocols import PlanGenerator, PlanInputs
from gesso_backend.runtime.model_cache import ModelCache

_SAMPLED = 0.8  # of the progress bar
_CURVES_CUT = 1.5  # times the size of a town, beyond which its curves get a note


@torch.inference_mode()
def run(request: TownRequest, models: ModelCache, reporter: Reporter) -> TownResult:
    model, seed = request.options.chosen_model(), seed_or_random(request.options.seed)
    options = replace(request.options, model=model.name, seed=seed)
    reporter.expect(1)
    plan, is_barred = _sampled(request, options, models, reporter)
    reporter.stage("Raising the buildings")
    result = block_out(plan, is_barred, options, lambda share: reporter.advance(share, 1 - _SAMPLED))
    return replace(result, recipe=recipes.new(options, model.credits()), notes=_on_curves(request) + result.notes)


def _on_curves(request: TownRequest) -> list[str]:
    """A note, if much of what was drawn for a new town lies outside it. A road may well run on a little."""
    if not request.curves or request.existing:
        return []
    width, depth = spans = np.ptp(request.curves.segments.reshape(-1, 2), axis=0)
    if (spans <= _CURVES_CUT * np.array(request.options.size)).all():
        return []
    return [f"The curves span {width:,.0f} by {depth:,.0f} m, so only their middle is in a town of this size."]


def _sampled(
    request: TownRequest, options: TownOptions, models: ModelCache, reporter: Reporter
) -> tuple[TownPlan, NDArray[np.bool_]]:
    """The plan of the request's area, and where nothing new may stand."""
    (given, is_barred), model = _given(request), options.chosen_model()
    reporter.stage(f"Loading {model.label}")
    generator: PlanGenerator = models.get(model, reporter)

    reporter.stage("Drawing the plan")
    inputs = PlanInputs(given, options.style, seed_or_random(options.seed), options.density, options.grid)
    sampled = generator.generate_plan(inputs, lambda share: reporter.advance(share, _SAMPLED))
    if options.repair:
        reporter.stage("Joining streets")
        repair(sampled.classes, given.classes == UNDECIDED)
    return TownPlan(sampled.classes, sampled.heights, given.area).over(request.area), is_barred


def _given(request: TownRequest) -> tuple[TownPlan, NDArray[np.bool_]]:
    """What the model must keep, and a map of the request's area that is true where nothing new may stand."""
    area = request.area
    drawn = drawn_classes(area, request.picture, request.curves)
    if (request.picture or request.curves) and (drawn == UNDECIDED).all():
        remedy = "Draw in black, blue, green or red on white." if request.picture else "Move the curves into it."
        raise GessoError(Code.INPUT, "Nothing of the plan lies in the area that is to be made.", remedy)
    new = TownPlan(drawn, np.zeros_like(drawn), area)
    if not request.existing or request.standing is None:
        return new, drawn == GROUND if GROUND in drawn else np.broadcast_to(False, area.shape)  # which takes no memory
    old, is_standing = request.existing.over(area), outlines.cells_in(shapely.polygons(request.standing), area)
    new.classes[is_standing], new.heights[is_standing] = BUILDING, old.heights[is_standing]
    given = request.existing.over(request.existing.area.joined(area))
    given.paste(new)
    return given, is_standing | (drawn == GROUND)
