"""The starter shape generator's sizes, which two processor cores can train in an hour or two."""

from gesso_backend.models.trellis.configs import FlowConfig, StructureConfig
from gesso_backend.models.trellis.sampler import FlowSampling

PICTURE_ENCODER = "facebook/dinov2-small"
PICTURE_SIZE = 112  # a quarter of the cost of 224, and still finer than the voxels
POOLED = 4  # so a picture is 17 tokens, not 65

AUTOENCODER = StructureConfig(latent_channels=4, channels=[64, 16, 8], num_res_blocks=0, num_res_blocks_middle=2)
FLOW = FlowConfig(
    resolution=12,
    in_channels=AUTOENCODER.latent_channels,
    out_channels=AUTOENCODER.latent_channels,
    model_channels=160,
    cond_channels=384,
    num_blocks=6,
    num_heads=5,
    patch_size=3,  # 64 tokens
    mlp_ratio=3,
    qk_rms_norm=True,
    qk_rms_norm_cross=True,
    predicts_sample=True,
)
VOXELS = FLOW.resolution * AUTOENCODER.stride
SAMPLING = FlowSampling(steps=25, cfg_strength=2.0, cfg_interval=(0.5, 1.0), rescale_t=3.0)

FILES = {
    "sparse_structure_flow_model": "ckpts/ss_flow",
    "sparse_structure_decoder": "ckpts/ss_dec",
    "sparse_structure_encoder": "ckpts/ss_enc",
}
