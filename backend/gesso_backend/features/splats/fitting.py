"""From a mesh to splats: discs are laid on the surface, then optimised against pictures of it."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor
from torch.nn.functional import normalize

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.progress import Reporter
from gesso_backend.core.splats import harmonics
from gesso_backend.features.splats.appearance import Appearance
from gesso_backend.features.splats.training_views import TrainingView
from gesso_backend.rendering.camera import cameras_around
from gesso_backend.rendering.splats.gaussians import Gaussians

_VIEWS = 64
_SEEDED = 0.6  # of the budget. The rest goes where the pictures ask for it
_DENSIFIED_AT = (0.12, 0.24, 0.36, 0.48)  # shares of the steps
_PRUNED = 0.03  # the opacity below which a splat is dropped
_RATES = (0.06, 0.04, 0.02, 0.08, 0.06)  # by the fields of `Gaussians`. That of the means is in the splats' spacing
_LAST_RATE = 0.1  # as a share of the first
_UNSEEN = 0.01  # a gradient of what merely shines through a wall, which Adam would scale up to a full step
_VIEW_WORK = 2  # drawing one, against a step


def picture_size(count: int) -> int:
    """About one pixel for each splat that faces the camera."""
    return int(np.clip(2 * math.sqrt(count), 96, 1536)) // 8 * 8


def seeded(appearance: Appearance, count: int) -> Gaussians:
    """At most `count` discs, which cover the surface and have its colours."""
    surface = appearance.surface
    solid = appearance.solid(surface.sample_points(count)).float().mean()
    points = surface.sample_points(int(count / solid.clamp_min(0.1)))
    if len(points := points[appearance.solid(points)][:count]) < 5:
        raise GessoError(Code.INPUT, "The alpha of the materials leaves nothing to see.")
    places = points.positions.cpu().numpy()
    spacing = points.positions.new_tensor(KDTree(places).query(places, 5)[0][:, 1:].mean(1)).clamp_min(1e-6)
    # The shortest turn from Z to the face's normal, or to its opposite, which is never a half turn.
    normals = surface.planes[points.triangles, :3]
    x, y, z = normals.where(normals[:, 2:] > 0, -normals).unbind(1)
    return Gaussians(
        points.positions,
        spacing[:, None] * spacing.new_tensor([0.65, 0.65, 0.08]),
        normalize(torch.stack([1 + z, -y, x, torch.zeros_like(z)], 1)),
        torch.full_like(spacing, 0.95),
        harmonics.of_colours(appearance.colours(points))[:, None],
    )


def fit(appearance: Appearance, count: int, steps: int, seed: int, reporter: Reporter) -> Gaussians:
    """At most `count` splats of degree 0."""
    if not steps:
        return seeded(appearance, count)
    cameras, size = cameras_around(appearance.surface.positions, _VIEWS, 0.03), picture_size(count)
    random = torch.Generator().manual_seed(seed)
    order = torch.cat([torch.randperm(len(cameras), generator=random) for _ in range(steps // len(cameras) + 1)])
    views: dict[int, TrainingView] = {}
    reporter.expect(steps + _VIEW_WORK * min(steps, len(cameras)))
    reporter.stage("Fitting splats")
    trainer = SplatTrainer(seeded(appearance, math.ceil(_SEEDED * count)))
    rounds = [round(share * steps) for share in _DENSIFIED_AT]
    for step, view in enumerate(order[:steps].tolist(), 1):
        if view not in views:
            views[view] = TrainingView(appearance, cameras[view], size)
            reporter.advance(_VIEW_WORK)
        trainer.step(views[view].loss(trainer.gaussians()), _LAST_RATE ** (step / steps))
        if step in rounds:
            trainer.densify((count - len(trainer)) // sum(later >= step for later in set(rounds)))
        reporter.advance(1)
    trainer.densify(0)
    return trainer.gaussians()


class SplatTrainer:
    """The splats as unbounded parameters, and their optimiser."""

    def __init__(self, start: Gaussians) -> None:
        self._spacing = float(start.scales[:, 0].median())
        self._adopt(start, ())

    def __len__(self) -> int:
        return len(self._weights[0])

    def gaussians(self) -> Gaussians:
        means, scales, rotations, opacities, colours = self._weights
        return Gaussians(means * self._spacing, scales.exp(), rotations, opacities.sigmoid(), colours)

    def step(self, loss: Tensor, rate: float) -> None:
        for group, first in zip(self._optimiser.param_groups, _RATES, strict=True):
            group["lr"] = first * rate
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()
        with torch.no_grad():
            means, scales, _, _, colours = self._weights
            assert means.grad is not None
            self._grad_accum += means.grad.norm(dim=1) * scales.amax(1).exp()
            # Viewers differ on colours out of range, and a .splat file cannot hold them.
            colours.clamp_(harmonics.of_colours(0.001), harmonics.of_colours(1.0))

    @torch.no_grad()
    def densify(self, more: int) -> None:
        """Drops the faint ones. For those and `more`, it halves the splats with the largest summed gradients."""
        old = self.gaussians()
        kept = (old.opacities >= old.opacities.max().clamp_max(_PRUNED)).nonzero()[:, 0]
        kept = kept[self._grad_accum[kept].argsort(descending=True, stable=True)]
        halved = min(more + len(old) - len(kept), len(kept)) if more else 0
        rows = torch.cat([kept[:halved], kept])
        new = Gaussians(*(tensor[rows] for tensor in vars(old).values()))

        identity = torch.eye(3, device=rows.device)
        longest = identity[new.scales.argmax(1)]
        sides = torch.zeros_like(new.opacities)
        sides[:halved], sides[halved : 2 * halved] = 1, -1
        # Two that are 0.6 of a deviation to either side, and 0.7 as long, look much as the one did.
        means = new.means + (new.axes_along(identity) * longest.T).sum(1).T * 0.6 * sides[:, None]
        scales = new.scales * (1 - 0.3 * longest * sides.abs()[:, None])
        states = [self._optimiser.state[weight] for weight in self._weights]
        moments = [{name: value[rows] if value.ndim else value for name, value in own.items()} for own in states]
        self._adopt(replace(new, means=means, scales=scales), moments)

    def _adopt(self, gaussians: Gaussians, moments: Sequence[dict[str, Tensor]]) -> None:
        means, scales, rotations, opacities, colours = vars(gaussians).values()
        unbounded = means / self._spacing, scales.log(), rotations, opacities.logit(1e-6), colours
        self._weights = [tensor.clone().requires_grad_() for tensor in unbounded]
        groups = [{"params": [each]} for each in self._weights]
        self._optimiser = torch.optim.Adam(groups, betas=(0.8, 0.99), eps=_UNSEEN)
        self._optimiser.state.update(zip(self._weights, moments, strict=False))
        self._grad_accum = torch.zeros_like(opacities)
