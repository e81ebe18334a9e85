"""An image model draws an object for a shape generator to follow."""

from dataclasses import replace
from pathlib import PureWindowsPath

import torch

from gesso_backend.core import recipes
from gesso_backend.core.options import seed_or_random
from gesso_backend.core.progress import Reporter
from gesso_backend.features.picture.spec import PictureRequest, PictureResult
from gesso_backend.images.image_files import as_png, read_picture
from gesso_backend.models.protocols import TextToImage
from gesso_backend.runtime.failures import finite
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.texturing.sampling.context import joined

STAGING = "a single object, whole and centred, three-quarter view, soft even light, plain white background"
UNWANTED = "cropped, several objects, scenery, floor, shadows, text, watermark"


@torch.inference_mode()
def run(request: PictureRequest, models: ModelCache, reporter: Reporter) -> PictureResult:
    options, style = request.options, request.options.style_words
    model, seed = models.best(options.candidates()), seed_or_random(options.seed)
    reference = options.reference and read_picture(request.reference, PureWindowsPath(options.reference).name)
    reporter.stage(f"Loading {model.label}")
    loaded: TextToImage = models.get(model, reporter)
    if reference:
        loaded.set_reference_image(reference, options.reference_weight)
    reporter.stage("Drawing")
    prompts = joined(options.prompt.strip(), style.prompt, STAGING), joined(UNWANTED, style.negative_prompt)
    image = loaded.draw(*prompts, torch.Generator().manual_seed(seed))
    pixels = (255 * finite(image)).round().byte().permute(1, 2, 0).flip(0).cpu().numpy()
    used = replace(options, model=model.name, seed=seed)
    return PictureResult(as_png(pixels), recipes.new(used, model.credits()))
