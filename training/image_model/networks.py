"""The image model's architecture and its diffusers folders. The sizes keep it at 15 MB and quick on two cores."""

import copy
import json
from pathlib import Path
from typing import Any

import diffusers
import transformers
from torch import Tensor, nn

PIPELINE_FOLDER = "image_model"
CONTROL_FOLDER = "controlnet"
WIDTHS = (48, 96, 128)
TEXT_WIDTH = 128
LATENT_CHANNELS = 8
LATENT_STRIDE = 4  # pixels to a latent's side

MODEL_INDEX = {
    "_class_name": "StableDiffusionPipeline",
    "requires_safety_checker": False,
    "safety_checker": [None, None],
    "feature_extractor": [None, None],
    "scheduler": ["diffusers", "DDIMScheduler"],
    "unet": ["diffusers", "UNet2DConditionModel"],
    "vae": ["diffusers", "AutoencoderKL"],
    "text_encoder": ["transformers", "CLIPTextModel"],
    "tokenizer": ["transformers", "CLIPTokenizer"],
}


class Denoiser(nn.Module):
    """The UNet and its depth ControlNet, which are trained as one network."""

    def __init__(self, unet: Any, controlnet: Any) -> None:
        super().__init__()
        self.unet = unet
        self.controlnet = controlnet

    def forward(self, latents: Tensor, timesteps: Tensor, text: Tensor, depth: Tensor, strengths: Tensor) -> Tensor:
        """Predict the velocity of noisy latents, (batch, LATENT_CHANNELS, height, width).

        text: (batch, tokens, TEXT_WIDTH). depth: (batch, 1, size, size). strengths: (batch, 1, 1, 1), of the control.
        """
        skips, middle = self.controlnet(latents, timesteps, text, depth.expand(-1, 3, -1, -1), return_dict=False)
        velocity: Tensor = self.unet(
            latents,
            timesteps,
            text,
            down_block_additional_residuals=[skip * strengths.to(skip.dtype) for skip in skips],
            mid_block_additional_residual=middle * strengths.to(middle.dtype),
            return_dict=False,
        )[0]
        return velocity.float()


def new_vae() -> Any:
    return diffusers.AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 3,
        up_block_types=["UpDecoderBlock2D"] * 3,
        block_out_channels=[16, 32, 64],
        layers_per_block=1,
        latent_channels=LATENT_CHANNELS,
        norm_num_groups=4,
        mid_block_add_attention=False,
        sample_size=384,
        force_upcast=False,
    )


def new_text_encoder(tokenizer: Any) -> Any:
    config = transformers.CLIPTextConfig(
        vocab_size=len(tokenizer),
        hidden_size=TEXT_WIDTH,
        intermediate_size=2 * TEXT_WIDTH,
        num_hidden_layers=2,
        num_attention_heads=4,
        projection_dim=TEXT_WIDTH,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.pad_token_id,
    )
    return transformers.CLIPTextModel(config)


def new_denoiser() -> Denoiser:
    shared: dict[str, Any] = {
        "in_channels": LATENT_CHANNELS,
        "block_out_channels": WIDTHS,
        "layers_per_block": 1,
        "cross_attention_dim": TEXT_WIDTH,
        "attention_head_dim": 4,
        "norm_num_groups": 16,
    }
    unet = diffusers.UNet2DConditionModel(
        sample_size=96,
        out_channels=LATENT_CHANNELS,
        down_block_types=["DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"],
        up_block_types=["CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"],
        only_cross_attention=[False, True, False],  # A CPU can afford self-attention only at the coarsest level.
        use_linear_projection=True,
        **shared,
    )
    controlnet = diffusers.ControlNetModel(
        down_block_types=["DownBlock2D"] * 3,
        mid_block_type="UNetMidBlock2D",
        conditioning_embedding_out_channels=[8, 16, 32],
        **shared,
    )
    return Denoiser(unet, controlnet)


def new_scheduler() -> Any:
    """Sampling starts from zero signal, so that the prompt sets the mean colour and the noise does not."""
    return diffusers.DDIMScheduler(
        beta_schedule="scaled_linear",
        beta_start=0.00085,
        beta_end=0.012,
        prediction_type="v_prediction",
        rescale_betas_zero_snr=True,
        timestep_spacing="trailing",
        clip_sample=False,
        steps_offset=1,
    )


def load_pipeline(weights: Path) -> Any:
    """The stock diffusers pipeline, in fp32."""
    controlnet = diffusers.ControlNetModel.from_pretrained(weights / CONTROL_FOLDER)
    pipeline = diffusers.StableDiffusionControlNetPipeline.from_pretrained(
        weights / PIPELINE_FOLDER, controlnet=controlnet
    )
    pipeline.text_encoder.float()  # transformers loads a file's own precision
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def save_network(network: Any, folder: Path) -> None:
    """Write fp16 weights, and leave the network as it is."""
    snapshot = copy.deepcopy(network).half()
    snapshot.save_pretrained(folder)
    # A loaded network remembers the folder that it came from, which is nobody else's business.
    config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
    config.pop("_name_or_path", None)
    _write_json(config, folder / "config.json")


def save_denoiser(denoiser: Denoiser, weights: Path) -> None:
    save_network(denoiser.unet, weights / PIPELINE_FOLDER / "unet")
    save_network(denoiser.controlnet, weights / CONTROL_FOLDER)


def save_scheduler_and_index(weights: Path) -> None:
    new_scheduler().save_pretrained(weights / PIPELINE_FOLDER / "scheduler")
    _write_json(MODEL_INDEX, weights / PIPELINE_FOLDER / "model_index.json")


def _write_json(value: object, path: Path) -> None:
    path.write_text(json.dumps(value, indent=2) + "\n", encoding="utf-8")
