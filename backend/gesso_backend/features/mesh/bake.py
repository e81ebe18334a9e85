"""The bake request: a reduced mesh gets a normal map, and colour from the generator, the picture or the image model."""

import io
from dataclasses import replace

import numpy as np
import torch
from PIL import Image

from gesso_backend.core.data import ALPHA, COLOUR, Bytes, ImageData, MaterialPoints, Mesh, SurfaceAttribute
from gesso_backend.core.progress import Reporter
from gesso_backend.features.mesh.high_poly import HighPolySource, MaterialSource, SplatViews, in_tangent_space
from gesso_backend.features.mesh.projection import PictureProjection
from gesso_backend.features.mesh.spec import BakeRequest, MeshOptions
from gesso_backend.features.texture import run as texture
from gesso_backend.features.texture.spec import TextureOptions, TextureRequest, TextureResult
from gesso_backend.geometry.device_mesh import DeviceMesh, Points, frame_of
from gesso_backend.geometry.tri_mesh import TorchTriMesh
from gesso_backend.images.image_files import as_png
from gesso_backend.rendering.atlas import Atlas
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.splats.gaussians import Gaussians
from gesso_backend.rendering.view import View
from gesso_backend.runtime.model_cache import ModelCache
from gesso_backend.texturing.baking import bake_values
from gesso_backend.texturing.thumbnails import reduced, thumbnail, turned

_PLAIN = "pale plaster"  # for a mesh about whose surface nothing is known
_STRENGTH = 0.6  # redraws the smears behind a picture, or takes on a style, and keeps the colours' layout
# Generated alpha is never quite 1, and a blended material costs a game dear. So it takes this much to count.
_SEE_THROUGH, _FEWEST_SEE_THROUGH = 230, 0.002  # a byte, and a share of the texels


@torch.inference_mode()
def run(request: BakeRequest, models: ModelCache, reporter: Reporter) -> TextureResult:
    reporter.stage("Baking")
    options, surface = MeshOptions(**request.recipe["options"]), DeviceMesh.from_mesh(request.mesh, models.device)
    atlas = Atlas(surface, 0, options.size, torch.zeros_like(surface.areas))
    normals, colours = np.split(_bake_detail(request, atlas, reporter), [3], 2)
    recipe = request.recipe
    notes: list[str] = []
    maps: dict[str, Bytes] = {}
    shown = None
    if request.material:
        colours, maps = _bake_material(request.material, request.mesh, atlas, reporter)
    elif request.detail.colours is None and request.cutout:
        projection = PictureProjection(surface, request.cutout)
        colours, shown = np.split(bake_values(atlas, projection.at, 4, lambda _: reporter.check_cancelled()), [3], 2)
    if painting := _painting(request, options, colours, shown, models, notes):
        painted = texture.run(painting, models, reporter)
        colours = np.asarray(Image.open(io.BytesIO(bytes(painted.tiles[0][COLOUR]))))[::-1]
        recipe = recipe | {
            "options": recipe["options"] | {"painter": painted.recipe["options"]["model"]},
            "models": recipe["models"] + painted.recipe["models"],
        }
    icon = thumbnail(
        request.mesh, [reduced(ImageData(colours, srgb=True))], turned(View(surface, Camera(0, 0), 8)), None, 0.6
    )
    maps = {COLOUR: colours, "normal": normals} | maps
    return TextureResult([{name: as_png(pixels) for name, pixels in maps.items()}], recipe, notes, icon)


def _bake_material(
    material: MaterialPoints, mesh: Mesh, atlas: Atlas, reporter: Reporter
) -> tuple[Bytes, dict[str, Bytes]]:
    """The base colour, and the other maps by name."""
    centre, radius = frame_of(mesh)
    source = MaterialSource(material.scale_translate(1 / radius, -centre / radius))
    baked = bake_values(atlas, source.at, 6, lambda _: reporter.check_cancelled())
    colours, metallic, roughness, alpha = np.split(baked, [3, 4, 5], 2)
    see_through = (alpha < _SEE_THROUGH).mean() > _FEWEST_SEE_THROUGH
    return colours, {"metallic": metallic, "roughness": roughness} | ({ALPHA: alpha} if see_through else {})


def _bake_detail(request: BakeRequest, atlas: Atlas, reporter: Reporter) -> Bytes:
    """The normal map, then the colours if the shape generator gave any."""
    # Centred as the surface is, since the two share one box.
    high_poly = HighPolySource(TorchTriMesh.from_numpy(request.detail).centred())
    tangents = torch.tensor(request.tangents, device=atlas.surface.device)
    views = None
    if request.splats and request.detail.colours is not None:
        centre, radius = frame_of(request.mesh)
        splats = request.splats.scale_translate(1 / radius, -centre / radius)
        views = SplatViews(Gaussians.from_numpy(splats, atlas.surface.device), atlas.surface, atlas.height, reporter)

    def values(points: Points) -> torch.Tensor:
        normals, colours = high_poly.at(points).tensor_split([3], 1)
        colours = views.colours(points, colours) if views else colours
        return torch.cat([in_tangent_space(normals, points, tangents), colours], 1)

    return bake_values(atlas, values, 3 if request.detail.colours is None else 6, lambda _: reporter.check_cancelled())


def _painting(
    request: BakeRequest,
    options: MeshOptions,
    colours: Bytes,
    shown: Bytes | None,
    models: ModelCache,
    notes: list[str],
) -> TextureRequest | None:
    """What is left for the image model. It adds to the notes.

    colours: with no channels if nothing has coloured the mesh. shown: each texel's share of a picture, if one has.
    """
    if colours.size and shown is None and not options.restyles:
        return None
    mesh, model, prompt = request.mesh, models.best(options.painters()), options.prompt.strip() or "an object"
    painter = model.name if options.reference else options.painter
    asked = TextureOptions(prompt, painter, options.size, options.seed, detail=0, **options.styling())
    if not colours.size:
        if not (options.prompt.strip() and model.understands(options.prompt)):
            asked = replace(asked, prompt=_PLAIN)
            notes.append(f"The prompt names no material that the image model knows, so the mesh is {_PLAIN}.")
        return TextureRequest(mesh, asked, reference=request.reference)

    ones = np.broadcast_to(np.float32(1), mesh.normals.shape)
    present = SurfaceAttribute(ones, mesh.uvs, np.zeros_like(mesh.textures))
    asked, pictures = replace(asked, model=model.denoiser.name, strength=_STRENGTH), [ImageData(colours, srgb=True)]
    if options.restyles and model.can_restyle:
        return TextureRequest(mesh, asked, reference=request.reference, pictures=pictures, present=present)
    if options.restyles:
        notes.append(f"The {model.label} model cannot restyle, so the mesh keeps the colours that it came with.")
    if shown is None:
        return None
    if not model.understands(prompt):
        notes.append("What the picture does not show took the colours next to it.")
        return None
    pictures.append(ImageData(255 - shown, srgb=False))
    unseen = SurfaceAttribute(ones[..., :1], mesh.uvs, np.ones_like(mesh.textures))
    return TextureRequest(mesh, asked, reference=request.reference, pictures=pictures, present=present, region=unseen)
