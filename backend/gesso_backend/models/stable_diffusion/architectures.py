"""The shapes of SD1.5 and SDXL, which a single file does not state. Only what differs from the classes' defaults."""

from typing import Any

Config = dict[str, Any]

SCHEDULE: Config = {"beta_schedule": "scaled_linear", "beta_start": 0.00085, "beta_end": 0.012, "steps_offset": 1}

_CLIP_L = {"hidden_size": 768, "intermediate_size": 3072, "num_attention_heads": 12, "projection_dim": 768}
_CLIP_G = {"hidden_size": 1280, "intermediate_size": 5120, "num_attention_heads": 20, "projection_dim": 1280}
_VAE = {
    "block_out_channels": [128, 256, 512, 512],
    "down_block_types": ["DownEncoderBlock2D"] * 4,
    "up_block_types": ["UpDecoderBlock2D"] * 4,
    "layers_per_block": 2,
}
_XL_TRUNK = {
    "block_out_channels": [320, 640, 1280],
    "down_block_types": ["DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"],
    "transformer_layers_per_block": [1, 2, 10],
    "attention_head_dim": [5, 10, 20],
    "cross_attention_dim": 2048,
    "use_linear_projection": True,
    "addition_embed_type": "text_time",
    "addition_time_embed_dim": 256,
    "projection_class_embeddings_input_dim": 2816,
}

ARCHITECTURES: dict[str, dict[str, Config]] = {
    "sd15": {
        "unet": {"cross_attention_dim": 768, "sample_size": 64},
        "controlnet": {"cross_attention_dim": 768},
        "vae": _VAE,
        "text_encoder": _CLIP_L,
    },
    "sdxl": {
        "unet": _XL_TRUNK | {"up_block_types": [*["CrossAttnUpBlock2D"] * 2, "UpBlock2D"], "sample_size": 128},
        "controlnet": _XL_TRUNK,
        "vae": _VAE | {"scaling_factor": 0.13025},
        "text_encoder": _CLIP_L,
        "text_encoder_2": _CLIP_G | {"num_hidden_layers": 32, "hidden_act": "gelu"},
    },
}
