"""MV-Adapter with random weights, saved under the names that the manifest lists."""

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
    unet = random_models.small_configs("sdxl")["unet"]
    for name in names:
        install(name, unet, list(unet["block_out_channels"]))


def install(name, unet_config, channels):
    """`channels` are those of the control encoder's feature maps."""
    model, widths = catalogue.model(name), self_attention_widths(empty_network("unet", unet_config))
    tensors = MultiViewNetwork(widths, channels, model.settings.reads_picture).published_tensors()
    fill(tensors.items())
    (source := model.parts["multi_view"]).own_folder.mkdir(parents=True, exist_ok=True)
    save_file(tensors, source.own_folder / source.files[0])
