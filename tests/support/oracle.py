"""An image model that knows the answer."""

import torch
from torch.nn.functional import avg_pool2d, interpolate

from gesso_backend.models.protocols import NoiseLevel


def position_colours(view):
    """sRGB that spells out each point's place in the surface's box, on black."""
    mask, points = view.points()
    image = torch.zeros(3, view.size, view.size, device=mask.device)
    image[:, mask] = colour_of(points.positions).T
    return image


def colour_of(positions):
    return 0.55 + 0.4 * positions


def flat(*srgb):
    return lambda view: view.raster.depth.new_tensor(srgb)[:, None, None] * view.mask


def schedule(steps, from_zero_signal):
    """Stable Diffusion's: with leading steps as SD1.5 and SDXL have, or trailing from zero signal as the starter."""
    alphas = (1 - torch.linspace(0.00085**0.5, 0.012**0.5, 1000, dtype=torch.float64) ** 2).cumprod(0).sqrt()
    times = [1 + 1000 // steps * step for step in reversed(range(steps))]
    if from_zero_signal:
        alphas = (alphas - alphas[-1]) * alphas[0] / (alphas[0] - alphas[-1])
        times = [round(1000 - 1000 * step / steps) - 1 for step in range(steps)]
    return [NoiseLevel(t, float(alphas[t]), float(1 - alphas[t] ** 2) ** 0.5) for t in times]


class Oracle:
    """The exact denoiser for pictures scattered by `spread` about `picture(view)`."""

    channels = 3

    def __init__(self, picture, spread=0.003, stride=1, from_zero_signal=True, chunk=3, drift=0.0):
        self.picture, self.spread, self.vae_scale_factor, self.chunk = picture, spread, stride, chunk
        self.from_zero_signal, self.drift = from_zero_signal, drift
        self.calls = []

    @property
    def quick_vae(self):
        return self

    def noise_schedule(self, steps):
        return schedule(steps, self.from_zero_signal)

    def batch_size(self):
        return self.chunk

    def conditions(self, views, prompts, negative):
        self.prompts = prompts
        return [self._latents(self.picture(view)[None])[0] for view in views]

    def predict(self, latents, level, conditions, guidance, reference=None):
        self.calls.append((len(latents), reference is not None))
        mean, variance = torch.stack(list(conditions)), self.spread**2
        gain = level.alpha * variance / (level.alpha**2 * variance + level.sigma**2)
        clean = mean + gain * (latents - level.alpha * mean)
        return clean, (latents - level.alpha * clean) / level.sigma

    def encode(self, images):
        return self._latents(images) + self.drift  # a VAE whose round trip is not the identity

    def encode_solid_colour(self, size, grey):
        return self.encode(torch.full((1, 3, size, size), grey))

    def decode(self, latents):
        return interpolate(latents, scale_factor=self.vae_scale_factor) / 2 + 0.5

    decode_preview = decode

    def _latents(self, images):
        return avg_pool2d(images, self.vae_scale_factor) * 2 - 1


class Forgetful(Oracle):
    """Knows the answer on its first step only. Then it hands back what it is given, so all that sync does shows."""

    def conditions(self, *args):
        return [{"target": target} for target in super().conditions(*args)]

    def predict(self, latents, level, conditions, guidance, reference=None):
        for latent, own in zip(latents, conditions, strict=True):
            own.setdefault("noise", (latent - level.alpha * own["target"]) / level.sigma)
        noise = torch.stack([own["noise"] for own in conditions])
        if not level.alpha:
            return torch.stack([own["target"] for own in conditions]), noise
        return (latents - level.sigma * noise) / level.alpha, noise
