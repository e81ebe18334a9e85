"""Our loop against the stock diffusers pipelines. Equal on random weights means equal on real ones."""

from dataclasses import replace

import diffusers
import pytest
import torch
from transformers import CLIPTextModel, CLIPTextModelWithProjection, CLIPTokenizer

from gesso_backend.core.library import catalogue
from gesso_backend.core.progress import Reporter
from gesso_backend.geometry.camera import Camera
from gesso_backend.geometry.colour import to_srgb
from gesso_backend.geometry.view import View
from gesso_backend.models.loading import load_painter
from gesso_backend.texturing.denoising import Brief, Easel
from gesso_backend.texturing.methods import synced
from tests.support import random_models, shapes


def stock_pipeline(name):
    """Loaded by the libraries alone, from the same files."""
    folders = catalogue.model(name).paths()
    base = folders["base"]

    def load(kind, folder):
        return kind.from_pretrained(
            folder, variant="fp16" if any(folder.glob("*.fp16.*")) else None, dtype=torch.float32
        )

    parts = {
        "unet": load(diffusers.UNet2DConditionModel, base / "unet"),
        "vae": load(diffusers.AutoencoderKL, folders.get("vae", base / "vae")),
        "controlnet": load(diffusers.ControlNetModel, folders["depth"]),
        "text_encoder": load(CLIPTextModel, base / "text_encoder"),
        "tokenizer": CLIPTokenizer.from_pretrained(base / "tokenizer"),
    }
    if name == "sdxl":
        return diffusers.StableDiffusionXLControlNetPipeline(
            **parts,
            text_encoder_2=load(CLIPTextModelWithProjection, base / "text_encoder_2"),
            tokenizer_2=CLIPTokenizer.from_pretrained(base / "tokenizer_2"),
            scheduler=diffusers.EulerDiscreteScheduler.from_pretrained(base / "scheduler"),
        )
    scheduler = diffusers.DDIMScheduler.from_pretrained(base / "scheduler", set_alpha_to_one=True, clip_sample=False)
    return diffusers.StableDiffusionControlNetPipeline(
        **parts, scheduler=scheduler, safety_checker=None, feature_extractor=None, requires_safety_checker=False
    )


@pytest.mark.parametrize(("guidance", "negative"), [(6.0, "blurry"), (6.0, ""), (1.0, "")])
@pytest.mark.parametrize("name", ["sd15", "sdxl", "starter"])
@torch.inference_mode()
def test_one_view_without_sync_equals_the_stock_pipeline(home, monkeypatch, name, guidance, negative):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    if name != "starter":
        random_models.install_small(name)
    entry, surface = catalogue.model(name), shapes.surface(shapes.cup())
    view = View(surface, Camera(0, 30, 2.6), 64)
    settings = replace(entry.settings, steps=10, guidance=guidance, negative_prompt=negative)
    painter = load_painter(entry, surface.device, torch.float32)

    def brief():
        return Brief(painter, settings, "mossy stone", "off", torch.Generator().manual_seed(1), Reporter())

    def stock(depth):
        return pipeline(
            prompt=brief().prompt_for(view.camera),
            negative_prompt=negative or None,
            image=depth.expand(1, 3, -1, -1),
            latents=Easel(brief(), [view]).noise,
            num_inference_steps=10,
            guidance_scale=guidance,
            controlnet_conditioning_scale=settings.control,
            output_type="pt",
        ).images[0]

    pipeline = stock_pipeline(name).to(surface.device)
    ours, theirs = to_srgb(synced(brief(), [view])[0].image), stock(view.depth_map())
    print(f"{name}: {(ours - theirs).abs().max():.1e}")
    assert (ours - theirs).abs().max() < 1e-4
    assert (stock(1 - view.depth_map()) - theirs).abs().max() > 1e-3, "the depth map must matter"
