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
from gesso_backend.core.towns.areas import TownArea, TownPlan
from gesso_backend.core.towns.ground_plans import BRIDGE, BUILDING, GROUND, RAIL, ROAD, UNDECIDED, WATER
from gesso_backend.features.town import faces, outlines
from gesso_backend.features.town.buildings import Building, building_faces, trace_buildings
from gesso_backend.features.town.drawing import drawn_classes
from gesso_backend.features.town.ground import ground_faces, place_trees
from gesso_backend.features.town.repair import repair
from gesso_backend.features.town.spec import TownOptions, TownRequest, TownResult
from gesso_backend.features.town.styles import RULES
from gesso_backend.models.protocols import PlanGenerator, PlanInputs
from gesso_backend.runtime.model_cache import ModelCache

_SAMPLED = 0.88  # of the progress bar


@torch.inference_mode()
def run(request: TownRequest, models: ModelCache, reporter: Reporter) -> TownResult:
    model, seed = request.options.chosen_model(), seed_or_random(request.options.seed)
    options = replace(request.options, model=model.name, seed=seed)
    given, is_barred = _given(request)
    reporter.expect(1)
    reporter.stage(f"Loading {model.label}")
    generator: PlanGenerator = models.get(model, reporter)

    reporter.stage("Drawing the plan")
    inputs = PlanInputs(given, options.style, seed, options.density, options.grid)
    sampled = generator.generate_plan(inputs, lambda share: reporter.advance(share, _SAMPLED))
    if options.repair:
        reporter.stage("Joining streets")
        repair(sampled.classes, given.classes == UNDECIDED)

    reporter.stage("Raising the buildings")
    plan = TownPlan(sampled.classes, sampled.heights, given.area).over(request.area)
    return replace(block_out(plan, is_barred, options, reporter), recipe=recipes.new(options, model.credits()))


def _given(request: TownRequest) -> tuple[TownPlan, NDArray[np.bool_]]:
    """What the model must keep, and a map of the request's area that is true where nothing new may stand."""
    area = request.area
    drawn = drawn_classes(area, request.picture, request.curves)
    if (request.picture or request.curves) and (drawn == UNDECIDED).all():
        remedy = "Draw in black, blue, green or red on white." if request.picture else "Move the curves into it."
        raise GessoError(Code.INPUT, "Nothing of the plan lies in the area that is to be made.", remedy)
    new = TownPlan(drawn, np.zeros_like(drawn), area)
    if not request.existing or request.standing is None:
        return new, drawn == GROUND
    old, is_standing = request.existing.over(area), outlines.cells_in(shapely.polygons(request.standing), area)
    new.classes[is_standing], new.heights[is_standing] = BUILDING, old.heights[is_standing]
    given = request.existing.over(request.existing.area.joined(area))
    given.paste(new)
    return given, is_standing | (drawn == GROUND)


def block_out(plan: TownPlan, is_barred: NDArray[np.bool_], options: TownOptions, reporter: Reporter) -> TownResult:
    """Without a recipe. The plan gets the heights that its buildings are given."""
    rules, rng = RULES[options.style], np.random.default_rng(options.seed)
    unbuilt = np.where(plan.classes == BUILDING, GROUND, plan.classes)
    polygons, classes = outlines.trace(unbuilt, plan.area, smoothed=True)
    present = np.unique(classes).tolist()
    ground = faces.pack([ground_faces(polygons[classes == one], one) for one in present])

    obstacles = _obstacles(polygons[np.isin(classes, (ROAD, BRIDGE, RAIL, WATER))], is_barred, plan.area)
    buildings = trace_buildings(plan, obstacles, rules, rng, reporter.check_cancelled)
    _record(buildings, plan, is_barred)
    trees = place_trees(plan, is_barred, rules, options.trees, rng)
    solids = faces.pack([building_faces(building, rules) for building in buildings])
    notes = [] if buildings else ["There are no buildings in this area. Try another seed, or a larger size."]
    return TownResult(plan, ground, present, solids, trees, {}, notes)


def _obstacles(polygons: outlines.Shapes, is_barred: NDArray[np.bool_], area: TownArea) -> outlines.Shapes:
    """Those and the barred cells, as triangles, since the streets are one polygon that is as large as the town."""
    outlined, values = outlines.trace(is_barred.view(np.uint8), area)
    barred = shapely.buffer(shapely.simplify(outlined[values == 1], outlines.STAIR), outlines.STAIR, join_style="mitre")
    return shapely.polygons(outlines.triangulated(np.append(polygons, barred))[0])


def _record(buildings: list[Building], plan: TownPlan, is_barred: NDArray[np.bool_]) -> None:
    """So the plan, and the voxels that are made from it, show the buildings as they stand."""
    plan.classes[(plan.classes == BUILDING) & ~is_barred] = GROUND
    plan.heights[~is_barred] = 0
    for building in buildings:
        cells = plan.area.cells_of(box := outlines.box_of(building.footprint).within(plan.area))
        # A little larger, or a cell whose centre is on the wall between two buildings would be in neither.
        inside = outlines.cells_in([building.footprint.buffer(0.1)], box) & ~np.isin(
            plan.classes[cells], (ROAD, BRIDGE)
        )
        plan.classes[cells][inside], plan.heights[cells][inside] = BUILDING, round(building.height)
