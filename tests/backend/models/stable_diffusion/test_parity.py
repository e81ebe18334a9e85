"""Our loop against the stock diffusers pipelines. Equal on random weights means equal on real ones."""

import io
from dataclasses import replace

import diffusers
import numpy as np
import pytest
import torch
from diffusers.models.autoencoders.vae import DiagonalGaussianDistribution
from PIL import Image, ImageOps
from transformers import CLIPImageProcessorPil, CLIPTextModel, CLIPTextModelWithProjection, CLIPTokenizer

from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.features.picture import run as picture
from gesso_backend.features.picture.spec import PictureOptions, PictureRequest
from gesso_backend.features.texture.spec import TextureOptions
from gesso_backend.images.colour import to_srgb
from gesso_backend.models.marigold import pipeline as marigold
from gesso_backend.models.stable_diffusion.loading import load_denoiser
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.view import View
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.texturing.sampling.context import InitTexture, SamplingContext
from gesso_backend.texturing.sampling.methods import synced
from tests.support import own_models, random_models, shapes
from tests.support.oracle import colour_of


def load(kind, folder):
    return kind.from_pretrained(folder, variant="fp16" if any(folder.glob("*.fp16.*")) else None, dtype=torch.float32)


class EvenlySpaced(diffusers.UniPCMultistepScheduler):
    """The stock solver on Gesso's timesteps, which it cannot be given otherwise."""

    def set_timesteps(self, num_inference_steps, device=None):
        super().set_timesteps(num_inference_steps, device)
        self.timesteps = torch.linspace(999, 250 / num_inference_steps, num_inference_steps).round().long()
        signals = self.alphas_cumprod[self.timesteps]
        self.sigmas = torch.nn.functional.pad(((1 - signals) / signals).sqrt(), (0, 1))


def stock_pipeline(name, variety="", is_distilled=False):
    """Loaded by the libraries alone, from the same files."""
    folders = catalogue.model(name).paths()
    base = folders["base"]
    parts = {
        "unet": load(diffusers.UNet2DConditionModel, base / "unet"),
        "vae": load(diffusers.AutoencoderKL, folders.get("vae", base / "vae")),
        "controlnet": load(diffusers.ControlNetModel, folders["controlnet"]),
        "text_encoder": load(CLIPTextModel, base / "text_encoder"),
        "tokenizer": CLIPTokenizer.from_pretrained(base / "tokenizer"),
    }
    scheduler = EvenlySpaced.from_pretrained(base / "scheduler")
    if is_distilled:
        own = {"set_alpha_to_one": True, "clip_sample": False, "timestep_spacing": "trailing"}
        scheduler = diffusers.DDIMScheduler.from_pretrained(base / "scheduler", **own)
    if name == "sdxl":
        return getattr(diffusers, f"StableDiffusionXLControlNet{variety}Pipeline")(
            **parts,
            text_encoder_2=load(CLIPTextModelWithProjection, base / "text_encoder_2"),
            tokenizer_2=CLIPTokenizer.from_pretrained(base / "tokenizer_2"),
            scheduler=scheduler,
        )
    return getattr(diffusers, f"StableDiffusionControlNet{variety}Pipeline")(
        **parts, scheduler=scheduler, safety_checker=None, feature_extractor=None, requires_safety_checker=False
    )


class Pair:
    """One view without sync, painted by us and by a stock pipeline."""

    def __init__(self, model, guidance=6.0, negative="blurry", loras=(), init=None, steps=20):
        self.view = View(shapes.surface(shapes.cup()), Camera(0, 30, 2.6), 64)
        self.settings = replace(model.settings, steps=steps, guidance=guidance, negative_prompt=negative)
        self.denoiser, self.init = load_denoiser(model, self.view.surface.device, torch.float32, loras), init

    def context(self):
        generator = torch.Generator().manual_seed(1)
        return SamplingContext(
            self.denoiser, self.settings, "mossy stone", "off", generator, Reporter(), init=self.init
        )

    def theirs(self, pipeline, **more):
        depth = self.view.depth_map().expand(1, 3, -1, -1)
        given = {"control_image": depth} if self.init else {"image": depth}
        return pipeline.to(depth.device)(
            prompt=self.context().prompt_for(self.view),
            negative_prompt=self.settings.negative_prompt or None,
            generator=torch.Generator().manual_seed(1),
            num_inference_steps=self.settings.steps,
            guidance_scale=self.settings.guidance,
            controlnet_conditioning_scale=self.settings.controlnet_conditioning_scale,
            output_type="pt",
            **given | more,
        ).images[0]

    def assert_equal(self, theirs, unlike):
        """`unlike` is their picture without what is being tested."""
        difference = (to_srgb(synced(self.context(), [self.view])[0].image) - theirs).abs().max()
        print(f"difference {difference:.1e}")
        assert difference < 1e-4
        assert (unlike - theirs).abs().max() > 1e-3


@pytest.fixture(autouse=True)
def exact(home, monkeypatch):
    """TF32, which NVIDIA's cards use for single precision wherever they may, keeps only three digits."""
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    torch.backends.cuda.matmul.allow_tf32 = False  # as it is by default, but not in NVIDIA's containers
    with torch.inference_mode():
        yield


@pytest.fixture(params=["sd15", "sdxl"])
def family(request):
    random_models.install_small(request.param)
    return request.param


@pytest.mark.parametrize(("guidance", "negative"), [(6.0, "blurry"), (6.0, ""), (1.0, "")])
@pytest.mark.parametrize("name", ["sd15", "sdxl", "starter"])
def test_depth_to_picture(name, guidance, negative):
    if name != "starter":
        random_models.install_small(name)
    pair, pipeline = Pair(catalogue.model(name), guidance, negative), stock_pipeline(name)
    pair.assert_equal(
        pair.theirs(pipeline), pair.theirs(pipeline, image=1 - pair.view.depth_map().expand(1, 3, -1, -1))
    )


def test_a_model_of_few_steps_takes_those_of_ddim(family):
    pair = Pair(catalogue.model(family), steps=8)
    pair.assert_equal(pair.theirs(stock_pipeline(family, is_distilled=True)), pair.theirs(stock_pipeline(family)))


def test_lora(family, tmp_path):
    own_models.save_lora(family, path := tmp_path / "ink.safetensors", varied=False)
    pair, pipeline = Pair(catalogue.model(family), loras=[(path, 0.7)]), stock_pipeline(family)
    plain = pair.theirs(pipeline)
    pipeline.load_lora_weights(tmp_path, weight_name=path.name, adapter_name="ink")
    pipeline.set_adapters("ink", 0.7)
    pair.assert_equal(pair.theirs(pipeline), plain)


@pytest.mark.parametrize("strength", [0.35, 0.8])
def test_strength(family, monkeypatch, strength):
    monkeypatch.setattr(DiagonalGaussianDistribution, "sample", lambda self, generator=None: self.mean)  # as ours does
    under = InitTexture(lambda points: colour_of(points.positions), strength)
    pair, pipeline = Pair(catalogue.model(family), init=under), stock_pipeline(family, "Img2Img")
    image = under.init_images([pair.view], 20).images
    pair.assert_equal(*(pair.theirs(pipeline, image=each, strength=strength) for each in (image, 1 - image)))


@pytest.mark.parametrize("guidance", [6.0, 1.0])
def test_reference_picture(family, guidance):
    random_models.install_small_adapter(family)
    (model,) = TextureOptions("moss", family, reference="art.png").candidates()
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (300, 300, 3), np.uint8))
    pair, pipeline, adapter = Pair(model, guidance), stock_pipeline(family), model.parts["adapter"]
    pair.denoiser.adapter.set_image(picture, 0.6, pair.denoiser.device)
    folder, name = adapter.files[0].split("/")
    pipeline.load_ip_adapter(str(adapter.own_folder), folder, name, image_encoder_folder="models/image_encoder")
    # Where torchvision is installed, the pipeline would resize with that, which rounds differently from Pillow.
    pipeline.feature_extractor = CLIPImageProcessorPil()
    pipeline.set_ip_adapter_scale(0.6)
    pair.assert_equal(*(pair.theirs(pipeline, ip_adapter_image=each) for each in (picture, ImageOps.invert(picture))))


@pytest.mark.parametrize("size", [64, 96])
def test_marigold(monkeypatch, size):
    random_models.install_small_marigold()
    monkeypatch.setattr(marigold, "SIZE", 64)
    model, image = catalogue.model("marigold"), torch.rand(3, size, size, generator=torch.Generator().manual_seed(0))
    folder = model.paths()["base"]
    pipeline = diffusers.MarigoldIntrinsicsPipeline(
        load(diffusers.UNet2DConditionModel, folder / "unet"),
        load(diffusers.AutoencoderKL, folder / "vae"),
        diffusers.DDIMScheduler.from_pretrained(folder / "scheduler"),
        load(CLIPTextModel, folder / "text_encoder"),
        CLIPTokenizer.from_pretrained(folder / "tokenizer"),
    )
    generators = [torch.Generator().manual_seed(1) for _ in range(2)]
    theirs = pipeline(image, 4, 1, 64, generator=generators[0], output_type="pt").prediction.flatten(0, 1)[:5]
    ours = ModelCache(torch.device("cpu")).get(model).estimate(image, generators[1])
    print(f"difference {(ours - theirs).abs().max():.1e}")
    assert (ours - theirs).abs().max() < 1e-4
    assert theirs.std((1, 2)).min() > 0.01


@pytest.mark.parametrize("name", ["sd15", "sdxl"])
def test_a_picture_without_depth_is_the_stock_pipelines(name):
    random_models.install_small(name)
    settings, models = catalogue.model(name).settings, ModelCache(torch.device("cpu"))
    ours = picture.run(PictureRequest(PictureOptions("a chest", name, seed=1)), models, Reporter())
    theirs = stock_pipeline(name)(
        prompt=f"a chest, {picture.STAGING}",
        negative_prompt=picture.UNWANTED,
        image=torch.zeros(1, 3, 64, 64),
        controlnet_conditioning_scale=0.0,
        generator=torch.Generator().manual_seed(1),
        num_inference_steps=settings.steps,
        guidance_scale=settings.guidance,
    ).images[0]
    assert np.abs(np.array(Image.open(io.BytesIO(ours.file)), int) - np.array(theirs)).max() <= 1
