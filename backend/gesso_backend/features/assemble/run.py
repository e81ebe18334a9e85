"""The source is parsed, if it is a mesh. The model then makes, completes or re-rolls the program."""

import re
from dataclasses import replace

import numpy as np

from gesso_backend.core import recipes
from gesso_backend.core.assemblies import contacts, sliders, stored
from gesso_backend.core.assemblies.programs import ROLES, ShapeProgram, floats
from gesso_backend.core.assemblies.sliders import ShapeSliders
from gesso_backend.core.errors import Code, GessoError, listing
from gesso_backend.core.options import MAX_SEED, seed_or_random
from gesso_backend.core.progress import Reporter
from gesso_backend.features.assemble import proposing
from gesso_backend.features.assemble.parsing import parse_mesh
from gesso_backend.features.assemble.spec import (
    EVERY_PART,
    AssembledShape,
    AssembleOptions,
    AssembleRequest,
    AssembleResult,
)
from gesso_backend.features.assemble.thumbnails import program_thumbnail
from gesso_backend.models.protocols import PartGenerator
from gesso_backend.runtime.model_cache import ModelCache


def run(request: AssembleRequest, models: ModelCache, reporter: Reporter) -> AssembleResult:
    options, first_seed = request.options, seed_or_random(request.options.seed)
    kind, result, source = options.furniture.removeprefix("auto"), AssembleResult([], []), None
    if request.mesh:
        reporter.stage("Finding the parts")
        source, parts = parse_mesh(request.mesh, kind, may_be_one=options.complete)
        result = AssembleResult([], [] if options.complete else _notes(source), stored.to_json(source), parts)
    elif request.program:
        source = stored.from_json(request.program)
        source = ShapeProgram(kind or source.kind, source.lines)

    generator, credits = None, []
    if options.needs_model:
        reporter.stage(f"Loading {(model := options.chosen_model()).label}")
        generator, credits, options = models.get(model, reporter), model.credits(), replace(options, model=model.name)
        reporter.stage("Proposing parts")
    reporter.expect(takes := (options.takes or 1) if generator else 1)
    for number in range(takes):
        used = replace(options, takes=None, seed=(seed := (first_seed + number) % (MAX_SEED + 1)))
        program, kept = _changed(source, request, generator, seed) if source else (_new(used, generator, seed), [])
        size = floats(side or own for side, own in zip(options.size, program.size, strict=True))
        counts = sliders.checked_counts(program, dict(options.counts))
        palette = seed if request.palette is None else request.palette
        thumbnail = program_thumbnail(sliders.run(program, ShapeSliders(size, options.thickness, counts)), palette)
        recipe = recipes.new(replace(used, furniture=program.kind or options.furniture), credits)
        result.shapes.append(AssembledShape(stored.to_json(program), kept, list(size), palette, recipe, thumbnail))
        reporter.advance(1)
    return result


def _new(options: AssembleOptions, generator: PartGenerator | None, seed: int) -> ShapeProgram:
    assert generator
    kind = options.furniture.replace("auto", "chair")
    if not (program := proposing.sample_program(generator, kind, options.size, seed, rows := dict(options.counts))):
        if rows:
            cause = f"No {kind} that the model proposed has a row of {listing(list(rows))}."
            raise GessoError(Code.OPTION, cause, "Make one without counts, and see which rows it has.")
        cause = f"Every {kind} that the model proposed at that size would topple or fall apart."
        raise GessoError(Code.INPUT, cause, "Try a more usual size, or another seed.")
    return program


def _changed(
    source: ShapeProgram, request: AssembleRequest, generator: PartGenerator | None, seed: int
) -> tuple[ShapeProgram, list[str]]:
    """Also the names of the lines that are the source's."""
    options, lines = request.options, [line for line in source.lines if line.name not in request.deleted]
    program = contacts.attached(source.with_lines(lines)) if request.deleted else source
    kept = [line.name for line in lines]
    if generator and options.reroll:
        names = _chosen(program, options.reroll, request.locked)
        if not (other := proposing.rerolled(generator, program, names, seed)):
            cause = f"The model found nothing else that fits in place of {listing(names)}."
            raise GessoError(Code.INPUT, cause, "Try again, or re-roll the parts beside it too.")
        program, kept = other, [name for name in kept if name not in names]
    if generator and options.complete:
        size = floats(source.size) if request.deleted else options.size
        roles = {line.role for line in source.lines if line.name in request.deleted} or ROLES
        if not (whole := proposing.completed(generator, program, size, seed, roles)):
            remedy = "If some are missing, give its kind and its full height, and keep its origin on the floor."
            raise GessoError(Code.INPUT, "The model found no parts to add that would hold and stand.", remedy)
        program = whole
    return program, kept


def _chosen(program: ShapeProgram, text: str, locked: list[str]) -> list[str]:
    """A role's name stands for all of its lines, and a part's for its own line."""
    names: dict[str, None] = {}
    for word in re.findall(r"[^\s,]+", text):
        stem, dot, _ = word.lower().partition(".")
        found = [
            line.name for line in program.lines if stem == line.name or (not dot and stem in (line.role, EVERY_PART))
        ]
        if not found:
            remedy = f"Its parts are {', '.join(line.name for line in program.lines)}."
            raise GessoError(Code.OPTION, f'The shape has no part named "{word:.40}".', remedy)
        names |= dict.fromkeys(name for name in found if name not in locked)
    if not names:
        raise GessoError(Code.INPUT, "Every part that was to be re-rolled is locked.", "Unlock one.")
    return list(names)


def _notes(program: ShapeProgram) -> list[str]:
    count = len(np.unique(contacts.pieces(program.part_count, contacts.touching(program))))
    return [f"Its parts form {count} groups that do not touch, and the sliders move those apart."] * (count > 1)
