"""Surveys the room, and then furnishes it once for each take."""

from dataclasses import replace

import numpy as np
import shapely
import torch
from PIL import Image, ImageDraw

from gesso_backend.core import recipes
from gesso_backend.core.data import THUMBNAIL_SIZE
from gesso_backend.core.errors import Code, GessoError, listing
from gesso_backend.core.options import MAX_SEED, seed_or_random
from gesso_backend.core.progress import Reporter
from gesso_backend.core.rooms.boxes import BOTTOM, Points, corners_of
from gesso_backend.core.rooms.floor_plans import WINDOW, NamedBoxes
from gesso_backend.features.assemble.spec import AssembleOptions
from gesso_backend.features.furnish.arranging import Arranger
from gesso_backend.features.furnish.filling import programs_for
from gesso_backend.features.furnish.habits import ESSENTIALS
from gesso_backend.features.furnish.refusals import footprints_of
from gesso_backend.features.furnish.spec import (
    ANYTHING,
    NOTHING,
    FurnishOptions,
    FurnishRequest,
    FurnishResult,
    RoomLayout,
    SentBoxes,
)
from gesso_backend.features.furnish.survey import Survey, survey
from gesso_backend.models.protocols import FurniturePlacer, PartGenerator
from gesso_backend.runtime.model_cache import ModelCache

_PLACED = 0.5  # of a take's progress
_OVERSAMPLING = 3  # of a thumbnail


@torch.inference_mode()
def run(request: FurnishRequest, models: ModelCache, reporter: Reporter) -> FurnishResult:
    options, kept = request.options, request.geometry.pieces.received()
    model, first_seed = options.chosen_model(), seed_or_random(options.seed)
    reporter.expect(options.takes or 1)
    reporter.stage("Finding the walls, doors and windows")
    room = survey(request.geometry, options.room)
    kept = kept.where(shapely.intersects(room.floor, footprints_of(kept.boxes)))  # The others are next door.
    reporter.stage(f"Loading {model.label}")
    placer: FurniturePlacer = models.get(model, reporter)
    part_model = AssembleOptions().chosen_model() if options.parts else None
    generator: PartGenerator | None = models.get(part_model, reporter) if part_model else None
    credits = model.credits() + (part_model.credits() if part_model else [])

    layouts, notes = [], list(room.notes)
    for number in range(options.takes or 1):
        reporter.stage("Placing the furniture")
        rng = np.random.default_rng(seed := (first_seed + number) % (MAX_SEED + 1))
        used = replace(options, model=model.name, seed=seed, takes=None)
        new = _new_pieces(Arranger(placer, room, rng, request.assets.received(), reporter.check_cancelled), kept, used)
        if options.add == NOTHING and (lacking := set(ESSENTIALS[options.room]) - {*(kept + new).classes}):
            notes.append(f"There was no space for: {listing(sorted(lacking))}.")
        reporter.advance(_PLACED)
        reporter.stage("Making the furniture")
        programs = programs_for(new, request.assets.classes, generator, seed) if generator else [""] * len(new)
        sent = SentBoxes.of(new.classes, new.boxes)
        layouts.append(RoomLayout(sent, programs, recipes.new(used, credits), _thumbnail(room, kept + new)))
        reporter.advance(1 - _PLACED)
    openings = room.plan.openings
    return FurnishResult(layouts, SentBoxes.of(openings.classes, openings.boxes), list(dict.fromkeys(notes)))


def _new_pieces(arranger: Arranger, kept: NamedBoxes, options: FurnishOptions) -> NamedBoxes:
    if options.add != NOTHING:
        if not (new := arranger.add_one(kept, None if options.add == ANYTHING else options.add)):
            wanted = "piece" if options.add == ANYTHING else options.add
            raise GessoError(Code.INPUT, f"There is no place for one more {wanted}.", "Delete or move something.")
        return new
    new = arranger.furnish(kept, options.fullness)
    if not new or not (kept + new).among(ESSENTIALS[options.room]).any():
        cause = f"A free floor of {arranger.room.floor.area:.2g} m² is too small, narrow or full for a {options.room}."
        raise GessoError(Code.INPUT, cause, "Check the scene's units, and the scale of the floor and of any assets.")
    return new


def _thumbnail(room: Survey, pieces: NamedBoxes) -> bytes:
    """The plan. Pillow's first row is at the lowest Y, and so is the bottom one."""
    side = THUMBNAIL_SIZE * _OVERSAMPLING
    low, high = shapely.bounds(room.floor).reshape(2, 2)

    def pixels(points: Points) -> list[float]:
        return (side * (0.5 + 0.92 * (points - (low + high) / 2) / (high - low).max())).ravel().tolist()

    pen = ImageDraw.Draw(picture := Image.new("RGBA", (side, side)))
    pen.polygon(pixels(room.plan.outline), "#d9d2c3")
    for hole in room.plan.holes:
        pen.polygon(pixels(hole), "#00000000")
    for name, box in zip(room.plan.openings.classes, room.plan.openings.boxes, strict=True):
        pen.line(pixels(corners_of(box)[:2]), "#58a6e0" if name == WINDOW else "#d8703a", 4 * _OVERSAMPLING)
    for box in pieces.boxes[np.argsort(pieces.boxes[:, BOTTOM])]:
        pen.polygon(pixels(corners_of(box)), "#f4efe4" if box[BOTTOM] else "#7d6a55", "#2e2822", _OVERSAMPLING)
    return picture.reduce(_OVERSAMPLING).tobytes()
