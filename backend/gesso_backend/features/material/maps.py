"""A material's maps, from its picture. Each is (channels, size, size) in 0..1, on the CPU, with row 0 at the top."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from gesso_backend.core.data import COLOUR, HEIGHT
from gesso_backend.core.progress import Reporter
from gesso_backend.features.material import periodic
from gesso_backend.features.material.spec import MaterialOptions
from gesso_backend.models.protocols import ImageEstimator
from gesso_backend.runtime.failures import finite

# Sigmas, as shares of a repeat, so that the relief does not depend on the size.
_FINEST, _MIDDLE, _BROADEST = 1 / 1024, 1 / 128, 1 / 12
_HEIGHT_CONTRAST = 2.0
_HOLLOWS_ROUGHER = 0.5  # from the top of the height map to its bottom
_ESTIMATOR_WINDOW = 768  # pixels
_MOST_ROLLED = 1 / 16  # of a repeat


def derived(picture: Tensor, options: MaterialOptions) -> dict[str, Tensor]:
    """Brightness stands for height, and hollows are rougher."""
    size, brightness = picture.shape[-1], picture.mean(0, keepdim=True)
    fine, middle, broad = (periodic.blurred(brightness, sigma * size) for sigma in (_FINEST, _MIDDLE, _BROADEST))
    # Grain counts half as much as shapes, or its slopes would drown theirs. Tanh keeps the peaks from being cut flat.
    signed = (2 * _HEIGHT_CONTRAST * ((fine + middle) / 2 - broad)).tanh() / 2
    signed = -signed if options.invert_height else signed
    return {
        COLOUR: picture,
        HEIGHT: 0.5 + signed,
        "normal": normal_map(signed * options.relief_metres, options.scale),
        "roughness": (options.roughness - _HOLLOWS_ROUGHER * signed).clamp(0, 1),
        "metallic": torch.full_like(signed, options.metallic),
    }


def normal_map(metres: Tensor, scale: float) -> Tensor:
    """In tangent space, with green towards +v, of heights on a square that is `scale` metres wide."""
    two_texels = 2 * scale / metres.shape[-1]
    along_u = (metres.roll(-1, 2) - metres.roll(1, 2)) / two_texels
    along_v = (metres.roll(1, 1) - metres.roll(-1, 1)) / two_texels
    return normalize(torch.cat([-along_u, -along_v, torch.ones_like(metres)]), dim=0) / 2 + 0.5


def estimated(
    picture: Tensor, estimator: ImageEstimator, seed: int, device: torch.device, reporter: Reporter
) -> dict[str, Tensor]:
    """Unlit colour, roughness and metallic. The windows overlap widely, since each gets tones of its own."""
    side = min(size := picture.shape[-1], _ESTIMATOR_WINDOW)
    windows = periodic.Windows(size, side, side // 3)
    reporter.expect(len(windows))

    def estimate(batch: Tensor) -> Tensor:
        made = estimator.estimate(batch[0].to(device), torch.Generator().manual_seed(seed))
        reporter.advance(1)
        return made[None]

    made = finite(windows.blend(picture, estimate))
    return dict(zip((COLOUR, "roughness", "metallic"), made.split([3, 1, 1]), strict=True))


def with_quiet_edges(maps: dict[str, Tensor]) -> dict[str, Tensor]:
    """All rolled a little, so that the edges do not run along a joint, or between two cells of the latent.

    That changes nothing on a surface that repeats them. It helps wherever the edges are not filtered together, as in
    an atlas or in mipmaps that were made with clamping.
    """
    for axis in (1, 2):
        steps = [(each - each.roll(1, axis)).abs().mean((0, 3 - axis)) for each in maps.values()]
        worst = torch.stack([each / each.mean().clamp_min(1e-6) for each in steps]).amax(0)
        reach = round(_MOST_ROLLED * len(worst))
        shift = reach - int(worst.roll(reach)[: 2 * reach + 1].argmin())
        maps = {name: each.roll(shift, axis) for name, each in maps.items()}
    return maps
