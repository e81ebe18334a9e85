"""The picture job: an image model draws an object for a shape generator to follow."""

import itertools
from dataclasses import replace

import torch

from gesso_backend.core.data import RECIPE_FORMAT
from gesso_backend.core.options import seed_or_random
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import sculptors
from gesso_backend.core.registry.model import Model
from gesso_backend.features.picture.spec import PictureRequest, PictureResult
from gesso_backend.features.texture.spec import TextureOptions
from gesso_backend.images.png import as_png
from gesso_backend.models.protocols import CLEAN
from gesso_backend.models.stable_diffusion.denoiser import ViewCondition
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.texturing.sampling.sampler import add_noise, finite

STAGING = "a single object, whole and centred, three-quarter view, soft even light, plain white background"
UNWANTED = "cropped, several objects, scenery, floor, shadows, text, watermark"


@torch.inference_mode()
def run(request: PictureRequest, models: ModelCache, reporter: Reporter) -> PictureResult:
    model = models.best(sculptors.text_to_image_models(request.options))
    options = replace(request.options, model=model.name, seed=seed_or_random(request.options.seed))
    image = finite(_draw(model, options, models, reporter))
    pixels = (255 * image).round().byte().permute(1, 2, 0).flip(0).cpu().numpy()
    used = {name: getattr(options, name) for name in ("prompt", "model", "seed")}
    recipe = {"format": RECIPE_FORMAT, "kind": "picture", "options": used, "models": model.credits()}
    return PictureResult(as_png(pixels), recipe)


def _draw(model: Model, options: TextureOptions, models: ModelCache, reporter: Reporter) -> torch.Tensor:
    assert model.settings
    assert options.seed is not None
    reporter.stage(f"Loading {model.label}")
    denoiser, prompt = models.denoiser(model, (), reporter), f"{options.prompt.strip()}, {STAGING}"
    texts = denoiser.text.encode([prompt, UNWANTED])
    conditions = [ViewCondition(None, texts[UNWANTED], texts[prompt])]
    # As it was trained: with no depth to follow, a larger picture repeats itself.
    side = denoiser.unet.config.sample_size
    generator = torch.Generator().manual_seed(options.seed)
    latents = torch.randn(1, denoiser.channels, side, side, generator=generator).to(models.device)
    reporter.expect(model.settings.steps)
    reporter.stage("Drawing")
    for level, following in itertools.pairwise([*denoiser.noise_schedule(model.settings.steps), CLEAN]):
        latents = add_noise(*denoiser.predict(latents, level, conditions, model.settings.guidance), following)
        reporter.advance(1)
    return denoiser.decode(latents)[0]
