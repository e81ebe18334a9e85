"""An image model draws an object for a shape generator to follow."""

from dataclasses import replace

import torch

from gesso_backend.core import recipes
from gesso_backend.core.options import seed_or_random
from gesso_backend.core.progress import Reporter
from gesso_backend.features.picture.spec import PictureRequest, PictureResult
from gesso_backend.images.image_files import as_png
from gesso_backend.models.protocols import TextToImage
from gesso_backend.runtime.failures import finite
from gesso_backend.runtime.model_cache import ModelCache

STAGING = "a single object, whole and centred, three-quarter view, soft even light, plain white background"
UNWANTED = "cropped, several objects, scenery, floor, shadows, text, watermark"


@torch.inference_mode()
def run(request: PictureRequest, models: ModelCache, reporter: Reporter) -> PictureResult:
    model, seed = models.best(request.options.candidates()), seed_or_random(request.options.seed)
    reporter.stage(f"Loading {model.label}")
    loaded: TextToImage = models.get(model, reporter)
    reporter.stage("Drawing")
    image = loaded.draw(f"{request.options.prompt.strip()}, {STAGING}", UNWANTED, torch.Generator().manual_seed(seed))
    pixels = (255 * finite(image)).round().byte().permute(1, 2, 0).flip(0).cpu().numpy()
    used = replace(request.options, model=model.name, seed=seed)
    return PictureResult(as_png(pixels), recipes.new(used, model.credits()))
