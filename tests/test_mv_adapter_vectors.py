"""Our MV-Adapter against upstream's outputs, on weights made from each tensor's name."""

from dataclasses import replace

import numpy as np
import torch
from diffusers import AutoencoderKL, DDIMScheduler, UNet2DConditionModel
from diffusers.models.attention_processor import Attention
from PIL import Image

from gesso_backend.core.registry import catalogue
from gesso_backend.geometry.device_mesh import DeviceMesh
from gesso_backend.models.mv_adapter import sampling
from gesso_backend.models.mv_adapter.attention import DecoupledAttention
from gesso_backend.models.mv_adapter.conditioning import control_picture, reference_picture
from gesso_backend.models.mv_adapter.family import MVAdapterSettings
from gesso_backend.models.mv_adapter.network import MultiViewNetwork, self_attention_widths
from gesso_backend.models.protocols import CLEAN
from gesso_backend.models.stable_diffusion.architectures import SCHEDULE
from gesso_backend.models.stable_diffusion.denoiser import StableDiffusion
from gesso_backend.models.stable_diffusion.prompts import Embedding, PromptEncoder
from gesso_backend.models.stable_diffusion.schedules import noise_levels
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.view import View
from gesso_backend.runtime.memory import MemoryPlan
from tests.support import shapes
from tests.support.named_weights import fill
from tests.support.vectors import for_each_case, read_case

CPU = torch.device("cpu")


def assert_near(ours, theirs, tolerance, relative=0):
    ours = torch.as_tensor(ours).float()
    torch.testing.assert_close(ours.squeeze(), theirs.float().squeeze(), atol=tolerance, rtol=relative)


def shifted_schedule(steps, **config):
    """By the stock scheduler, since Gesso's own has other timesteps than upstream for 12 steps or fewer."""
    stock = DDIMScheduler(**SCHEDULE | config)
    return [sampling.shifted(level) for level in noise_levels(stock, steps, own_spacing=True)]


def check_control(case, data):
    faces = data["faces"].numpy()
    mesh = replace(shapes.soup(data["vertices"].float().numpy()[faces]), normals=data["normals"].float().numpy()[faces])
    surface = DeviceMesh.from_mesh(mesh, CPU)
    assert_near(surface.positions / 2, data["scaled"][faces.ravel()], 1e-5)
    assert len(MVAdapterSettings.directions) == len(data["out"])
    for number, direction in enumerate(MVAdapterSettings.directions):
        view = View(surface, Camera(*direction, MVAdapterSettings.frame_width), case["size"])
        right, up, forward = view.camera.axes(CPU)
        assert_near(torch.stack([right, up, -forward, -1.8 * forward], 1), data["camera_to_world"][number, :3], 1e-5)
        clip = torch.nn.functional.pad(surface.positions / 2, (0, 1), value=1) @ data["world_to_clip"][number].float().T
        assert_near(view.camera.project(surface.positions, 2)[:, :2] - 1, clip[:, :2], 1e-5)
        clear = data["clear"][number].bool()
        assert torch.equal(view.mask[clear], data["mask"][number].bool()[clear])
        assert_near(control_picture(view)[:, clear], data["out"][number][:, clear], 5e-3)


def check_schedule(case, data):
    every = shifted_schedule(1000, steps_offset=0)[::-1]
    signals = np.array([1, *(level.alpha**2 for level in every)])
    assert_near(1 - signals[1:] / signals[:-1], data["betas"], 5e-6)
    assert_near([level.sigma / level.alpha for level in every], data["all_sigmas"], 0, 1e-4)
    for steps in case["steps"]:
        levels = shifted_schedule(steps)
        assert_near([level.timestep for level in levels], data[f"timesteps_{steps}"], 0)
        assert_near([level.sigma / level.alpha for level in [*levels, CLEAN]], data[f"sigmas_{steps}"], 0, 1e-4)
        assert_near(1 / levels[0].alpha, data[f"noise_scale_{steps}"], 0, 1e-4)


def check_attention(case, data):
    width, heads, scales = case["width"], case["heads"], (case["mv_scale"], case.get("ref_scale", 1.0))
    original = Attention(width, heads=heads, dim_head=width // heads)
    added = DecoupledAttention(width, "reference" in data)
    fill([*original.named_parameters(), *added.named_parameters("processor")])
    outputs = []
    for group, features in enumerate(data["x"].float().split(6)):
        has_picture = "reference" in data and data["reference"][group].any()
        reference = added.keys_and_values(data["reference"][group, None].float()) if has_picture else None
        outputs.append(original(features) + added(features, heads, reference, *scales))
    assert_near(torch.cat(outputs), data["out"], 2e-5)


def check_reference(case, data):
    picture = reference_picture(Image.fromarray(data["image"].numpy()), case["size"])
    assert_near((255 * picture).round().permute(1, 2, 0)[:: case["stride"], :: case["stride"]], data["out"], 1)


def networks_of(case):
    unet, vae = UNet2DConditionModel(**case["unet"]).eval(), AutoencoderKL(**case["vae"]).eval()
    network = MultiViewNetwork(self_attention_widths(unet), case["cond_encoder"]["channels"], case["name"] == "ig2mv")
    assert case["cond_encoder"].items() <= dict(network.encoder.config).items()
    fill([*unet.named_parameters(), *vae.named_parameters(), *network.published_tensors().items()])
    controlnet = torch.nn.ModuleDict(dict.fromkeys(("controlnet_cond_embedding", "down_blocks"), torch.nn.Identity()))
    text, scheduler = PromptEncoder([], CPU), DDIMScheduler(**SCHEDULE)
    base = StableDiffusion(catalogue.model("sdxl"), CPU, text, unet, controlnet, vae, scheduler)
    base.apply_memory_plan(MemoryPlan(torch.inf, 1, tiled=False))
    return base, network


def check_run(case, data):
    (base, network), data = networks_of(case), {name: each.float() for name, each in data.items()}
    latent_grid, image_grid = (
        (..., slice(None, None, case[name]), slice(None, None, case[name]))
        for name in ("latent_stride", "image_stride")
    )
    control = data["control"].repeat_interleave(case["control_repeat"], 2).repeat_interleave(case["control_repeat"], 3)
    prompts = [
        Embedding(data[f"{kind}prompt_embeds"][0], data[f"{kind}pooled_prompt_embeds"][0]) for kind in ("negative_", "")
    ]
    reference, middle, seen = None, "mid_block.attentions.0.transformer_blocks.0.attn1", []
    if "reference" in data:
        reference = base.encode(data["reference"].permute(2, 0, 1)[None] / 255, data["reference_noise"])
        assert_near(reference, data["reference_latents"], 1e-3)
        network.layers[middle].to_k_ref.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    scales = {name: case[name] for name in ("control_scale", "mv_scale", "ref_scale") if name in case}
    branches = sampling.guidance_branches(base, network, control / 255, prompts, reference, **scales)
    if "reference" in data:
        assert_near(torch.cat(seen), data["reference_mid"], 5e-3)

    levels = shifted_schedule(case["steps"])
    first = torch.cat([network(base.unet, data["noise"], levels[0].timestep, branch) for branch in branches])
    assert_near(first[latent_grid], data["first_prediction"], 1e-3)
    steps = sampling.denoising_steps(base, network, data["noise"], branches, [case["guidance"]] * case["steps"])
    *trajectory, last = (each / level.alpha for (_, each), level in zip(steps, [*levels[1:], CLEAN], strict=True))
    assert_near(torch.stack(trajectory)[latent_grid], data["trajectory"], 2e-2)
    assert_near(last, data["out"], 2e-2)
    assert_near(base.decode(last)[image_grid], data["images"], 1e-3)


CHECKS = {
    "control": check_control,
    "schedule": check_schedule,
    "attention": check_attention,
    "reference": check_reference,
    "tg2mv": check_run,
    "ig2mv": check_run,
}


@for_each_case("MV_ADAPTER_VECTORS")
@torch.no_grad()
def test_a_case_matches_upstream(path):
    case, data = read_case(path)
    CHECKS[case["name"]](case, data)
