"""MV-Adapter with random weights, for the small SDXL, saved under the names that the manifest lists."""

from safetensors.torch import save_file

from gesso_backend.core.registry import catalogue
from gesso_backend.models.mv_adapter.network import MultiViewNetwork, self_attention_widths
from gesso_backend.models.stable_diffusion.single_file import empty_network
from tests.support import random_models
from tests.support.named_weights import fill

NAMES = ("mv-adapter", "mv-adapter-picture")


def install_small(*names):
    """With their base."""
    random_models.install_small("sdxl")
    unet = empty_network("unet", random_models.small_configs("sdxl")["unet"])
    for model in map(catalogue.model, names):
        channels, source = list(unet.config.block_out_channels), model.parts["multi_view"]
        network = MultiViewNetwork(self_attention_widths(unet), channels, model.settings.reads_picture)
        fill((tensors := network.published_tensors()).items())
        source.own_folder.mkdir(parents=True, exist_ok=True)
        save_file(tensors, source.own_folder / source.files[0])
