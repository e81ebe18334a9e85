"""The material job: make a picture that repeats, and derive the maps from it."""

from dataclasses import replace
from pathlib import PureWindowsPath

import torch

from gesso_backend.core import recipes
from gesso_backend.core.options import seed_or_random
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.features.material import maps, photographs, preview
from gesso_backend.features.material.sampling import PeriodicSampler
from gesso_backend.features.material.spec import MaterialRequest, MaterialResult
from gesso_backend.features.texture.resolved_options import with_style
from gesso_backend.features.texture.spec import PBR_ESTIMATOR
from gesso_backend.images.colour import to_bytes
from gesso_backend.images.image_files import as_png, read_picture
from gesso_backend.runtime.failures import not_black
from gesso_backend.runtime.model_cache import ModelCache


@torch.inference_mode()
def run(request: MaterialRequest, models: ModelCache, reporter: Reporter) -> MaterialResult:
    options, seed = request.options, seed_or_random(request.options.seed)
    model = models.best(candidates := options.candidates())
    chosen = model.settings.unless_given(options)
    understood, credits, notes = model.understands(options.prompt), [], list[str]()
    reference = options.reference and read_picture(request.reference, PureWindowsPath(options.reference).name)

    def sampler() -> PeriodicSampler:
        reporter.stage(f"Loading {model.label}")
        credits.extend(model.credits())
        settings, denoiser = with_style(replace(model.settings, **chosen), options), models.get(model, reporter)
        if reference:
            denoiser.set_reference_image(reference, options.reference_weight)
        return PeriodicSampler(denoiser, settings, options.prompt, seed, models.device, reporter)

    if request.photograph:
        reporter.stage("Reading the photograph")
        picture, notes = photographs.read(request.photograph, options.size)
        picture, joins = photographs.repeating(photographs.evenly_lit(picture), options.size)
        if options.is_styled and model.can_restyle:
            picture = sampler().restyle(picture)
        elif understood:
            picture = sampler().mend(picture, joins)
        else:  # it would paint another material over the joins
            notes.append(
                f"The edges were joined without the {model.label} model, which knows no word for this material."
            )
        if options.is_styled and not model.can_restyle:
            notes.append(f"The {model.label} model cannot restyle, so the photograph keeps its look.")
    else:
        picture = not_black(sampler().generate(options.size))
        if not understood:
            notes.append(f"The {model.label} model knows no word of this prompt, so it made an arbitrary material.")
    if candidates[0].name != model.name:
        notes.append(f"{candidates[0].label} does not fit this device, so {model.label} took its place.")

    made = maps.derived(picture, options)
    if options.pbr:
        reporter.stage("Estimating PBR")
        credits += (estimator := catalogue.model(PBR_ESTIMATOR)).credits()
        made |= models.retry_on_oom(
            lambda: maps.estimated(picture, models.get(estimator, reporter), seed, models.device, reporter)
        )
    reporter.stage("Writing the maps")
    made = maps.with_quiet_edges(made)
    files = {name: as_png(to_bytes(each.permute(1, 2, 0).flip(0))) for name, each in made.items()}
    recipe = recipes.new(replace(options, model=model.name, seed=seed, **chosen), credits)
    return MaterialResult(files, recipe, notes, preview.ball(made))
