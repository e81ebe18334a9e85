"""Random solids seen by orthographic cameras: the geometry of the training pictures. Z is up."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from training.rng import Rng

PARTS = 6
VIEW_SIZE = 256  # The image model's native view. Smaller views are crops of it, so patterns keep their size in pixels.
FAR_DEPTH = 0.2
MARCHING_STEPS = 36
CAMERA_DISTANCE = 1.5


@dataclass(frozen=True)
class Views:
    """What each pixel sees. Row 0 is the top."""

    points: Tensor  # (views, 3, size, size), scaled so that a pixel is 1 / VIEW_SIZE wide
    normals: Tensor  # (views, 3, size, size)
    parts: Tensor  # (views, 1, size, size), uint8: which primitive
    depth: Tensor  # (views, 1, size, size): near 1, background 0

    def __len__(self) -> int:
        return len(self.depth)

    def __getitem__(self, rows: Tensor) -> "Views":
        return Views(self.points[rows], self.normals[rows], self.parts[rows], self.depth[rows])


@dataclass(frozen=True)
class Solids:
    """Smooth unions of rounded boxes and cylinders. The last axis of each array broadcasts over pixels."""

    centres: Tensor  # (solids, PARTS, 3, 1)
    rotations: Tensor  # (solids, PARTS, 3, 3), from the world to the part
    half_sizes: Tensor  # (solids, PARTS, 3, 1)
    roundings: Tensor  # (solids, PARTS, 1, 1)
    is_cylinder: Tensor  # (solids, PARTS, 1)
    fillets: Tensor  # (solids, 1, 1), the width of the blend between parts

    def to_local(self, points: Tensor) -> Tensor:
        """World points (solids, 3, pixels) in each part's frame, (solids, PARTS, 3, pixels)."""
        return self.rotations @ (points[:, None] - self.centres)

    def turn(self, directions: Tensor) -> Tensor:
        """World directions (solids, 3, 1) in each part's frame, (solids, PARTS, 3, 1)."""
        return self.rotations @ directions[:, None]

    def part_distances(self, local: Tensor) -> Tensor:
        """Signed distances to each part, (solids, PARTS, pixels)."""
        x, y, z = local.abs().unbind(2)
        # A cylinder is a box in radius and height.
        folded = torch.stack([torch.where(self.is_cylinder, x.hypot(y), x), y * ~self.is_cylinder, z], 2)
        excess = folded - (self.half_sizes - self.roundings)
        outside: Tensor = torch.linalg.vector_norm(excess.clamp_min(0), dim=2)
        return outside + excess.amax(2).clamp_max(0) - self.roundings[:, :, 0]

    def distance(self, local: Tensor) -> Tensor:
        """Signed distance to the union, (solids, 1, pixels)."""
        return -self.fillets * torch.logsumexp(-self.part_distances(local) / self.fillets, 1, keepdim=True)


@dataclass(frozen=True)
class Cameras:
    origins: Tensor  # (views, 3, pixels), where the rays start
    forwards: Tensor  # (views, 3, 1)
    widths: Tensor  # (views, 1, 1), the world distance that VIEW_SIZE pixels span


def random_solids(rng: Rng, count: int) -> Solids:
    """A large body near the origin, with up to five smaller parts around it."""
    half_sizes = rng.uniform(0.04, 0.42, count, PARTS, 3, 1)
    half_sizes[:, 0] += 0.15
    centres = rng.uniform(-0.5, 0.5, count, PARTS, 3, 1)
    centres[:, 0] *= 0.2
    absent = rng.chance(rng.uniform(0, 1, count, 1, 1, 1), count, PARTS - 1, 1, 1)
    centres[:, 1:] += 9 * absent  # Moving a part out of sight keeps the arrays rectangular.
    twists = rng.normal(count, PARTS, 3, 3) * rng.chance(0.3, count, PARTS, 1, 1)
    # The clamp makes sharp edges and fully round ends common, as they are in props.
    roundness = rng.uniform(-0.5, 1.5, count, PARTS, 1, 1).clamp(0.02, 1)
    return Solids(
        centres=centres,
        rotations=torch.linalg.matrix_exp(twists - twists.mT),
        half_sizes=half_sizes,
        roundings=half_sizes.amin(2, keepdim=True) * roundness,
        is_cylinder=rng.chance(0.4, count, PARTS, 1),
        fillets=0.004 + 0.07 * rng.uniform(0, 1, count, 1, 1) ** 3,
    )


def random_cameras(rng: Rng, count: int, size: int) -> Cameras:
    """Mostly whole views from near the horizon; also close-ups, and views from above and below."""

    def often_snapped(angles: Tensor) -> Tensor:
        """Planned cameras tend to stand at multiples of 45 degrees."""
        snapped = (angles / (math.pi / 4)).round() * (math.pi / 4)
        return torch.where(rng.chance(0.5, count), snapped, angles)

    azimuths = often_snapped(rng.uniform(0, math.tau, count))
    any_elevations = rng.uniform(-math.pi / 2, math.pi / 2, count)
    elevations = often_snapped(torch.where(rng.chance(0.4, count), any_elevations, rng.uniform(-0.4, 0.6, count)))
    level = elevations.cos()
    backs = torch.stack([azimuths.cos() * level, azimuths.sin() * level, elevations.sin()], 1)
    rights = torch.stack([-azimuths.sin(), azimuths.cos(), torch.zeros_like(azimuths)], 1)
    ups = torch.linalg.cross(backs, rights)

    close_up = rng.chance(0.25, count, 1, 1)
    widths = torch.where(close_up, rng.uniform(0.25, 0.8, count, 1, 1), rng.uniform(0.8, 1.6, count, 1, 1))
    # A crop may lie anywhere in the full view.
    shifts = rng.uniform(-1, 1, count, 2, 1) * (0.12 + 0.4 * widths * max(1 - size / VIEW_SIZE, 0))
    film = _film(size, rng.device).flatten(1) * widths + shifts
    origins = torch.stack([rights, ups], 2) @ film + CAMERA_DISTANCE * backs[..., None]
    return Cameras(origins, -backs[..., None], widths)


def _film(size: int, device: torch.device) -> Tensor:
    """Pixel centres as (right, up), (2, size, size), in units of VIEW_SIZE pixels."""
    line = (torch.arange(size, device=device) - (size - 1) / 2) / VIEW_SIZE
    return torch.stack(torch.meshgrid(line, -line, indexing="xy"))


def trace(solids: Solids, cameras: Cameras, far_depths: Tensor) -> Views:
    """Sphere-trace one view of each solid. Its farthest visible point gets `far_depths`, (views, 1, 1)."""
    origins, forwards = solids.to_local(cameras.origins), solids.turn(cameras.forwards)
    travel = torch.zeros_like(cameras.origins[:, :1])
    for _ in range(MARCHING_STEPS):
        local = torch.addcmul(origins, forwards, travel[:, None])
        travel = (travel + solids.distance(local)).clamp(0, 2 * CAMERA_DISTANCE)
    local = torch.addcmul(origins, forwards, travel[:, None])
    remaining = solids.distance(local)
    hit = remaining < 0.04  # Generous, because rays that graze a face are still creeping along it.

    world_axes = solids.rotations.split(1, dim=3)
    gradients = torch.cat([solids.distance(local + 2e-3 * axis) - remaining for axis in world_axes], 1)
    nearest = travel.where(hit, 2 * CAMERA_DISTANCE).amin(2, keepdim=True)
    farthest = travel.where(hit, 0).amax(2, keepdim=True)
    recession = ((travel - nearest) / (farthest - nearest).clamp_min(0.02)).clamp(0, 1)

    def as_images(pixels: Tensor) -> Tensor:
        return pixels.reshape(*pixels.shape[:2], math.isqrt(pixels.shape[2]), -1)

    return Views(
        points=as_images((cameras.origins + travel * cameras.forwards) / cameras.widths),
        normals=as_images(F.normalize(gradients, dim=1)),
        parts=as_images(solids.part_distances(local).argmin(1, keepdim=True).byte()),
        depth=as_images((1 - recession * (1 - far_depths)) * hit),
    )


def random_views(rng: Rng, count: int, size: int) -> Views:
    """One view each of `count` new solids."""
    batches = []
    for start in range(0, count, 32):  # Tracing takes far more memory than its result.
        batch = min(32, count - start)
        # Half use the sampler's own far value; the rest keep the model usable with other depth maps.
        far_depths = torch.where(rng.chance(0.5, batch, 1, 1), FAR_DEPTH, rng.uniform(0.1, 0.55, batch, 1, 1))
        batches.append(trace(random_solids(rng, batch), random_cameras(rng, batch, size), far_depths))
    return Views(
        points=torch.cat([views.points for views in batches]),
        normals=torch.cat([views.normals for views in batches]),
        parts=torch.cat([views.parts for views in batches]),
        depth=torch.cat([views.depth for views in batches]),
    )


def curved_panel(count: int, device: torch.device) -> Views:
    """Copies of a full view of a gently domed wall that faces -Y and fills the frame."""
    x, z = _film(VIEW_SIZE, device)
    curvature = 0.5
    y = curvature * (x**2 + z**2) / 2
    normals = F.normalize(torch.stack([curvature * x, -torch.ones_like(y), curvature * z]), dim=0)
    depth = (1 - (1 - FAR_DEPTH) * y / y.max())[None]
    planes = (torch.stack([x, y, z]), normals, torch.zeros_like(depth, dtype=torch.uint8), depth)
    return Views(*(plane.expand(count, -1, -1, -1) for plane in planes))
