"""The mesh job: one request generates a shape, Blender reduces and unwraps it, and another request bakes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from gesso_backend.core.data import Floats, ImageData, InputImage, MaterialPoints, Mesh, TriMesh
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.job_kinds import JobKind
from gesso_backend.core.options import MAX_SEED, MAX_SIZE, Names, Refers, option
from gesso_backend.core.presets import StyleOptions
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.families import ModelTask
from gesso_backend.core.registry.model import Model
from gesso_backend.core.splats.cloud import Splats
from gesso_backend.features.mesh import shape_generators
from gesso_backend.features.picture.spec import PictureOptions
from gesso_backend.features.texture.spec import TextureOptions, TextureResult

MAX_PICTURES = 8
MAX_SOURCES = 5000
_GENERATING = ("prompt", "image", "via_picture", "blend", "blend_image", "like", "takes", "splats", "resolution")

IMAGE_KINDS = {
    "auto": "Tell from the picture which of the others it is",
    "plain": "An object on a transparent or plain background",
    "photo": "An object among other things, for BiRefNet to cut out",
    "sketch": "A line drawing",
}


@dataclass(frozen=True)
class GenerationOptions(StyleOptions):
    """What meshes and splats share."""

    prompt: str = option("Prompt", str, "", "What to make. Beside a picture, it only guides the paint")
    image: tuple[str, ...] = option(
        "Pictures",
        tuple,
        (),
        "One or more pictures or sketches of one object",
        Names,
        most=MAX_PICTURES,
        refers=Refers.PICTURE,
    )
    source: tuple[str, ...] = option(
        "Source", tuple, (), "Objects to convert instead", Names, most=MAX_SOURCES, refers=Refers.INPUT
    )
    model: str = option("Model", str, "auto", "The shape generator; auto is the best installed for the input")
    seed: int | None = option("Seed", int, None, "The same seed makes the same object", limits=(0, MAX_SEED))
    height: float | None = option(
        "Height", float, None, "In metres. Without it, the longest side is one metre", limits=(0.001, 10_000)
    )
    image_kind: str = option("Read as", str, "auto", "What the pictures show", menu=IMAGE_KINDS)
    via_picture: bool = option("By way of a picture", bool, False, "Draw the prompt first, and start from that")
    blend: str = option("Blend", str, "", "A second prompt, to blend the shape with", or_picture="blend_image")
    blend_image: str = option("Blend picture", str, "", "A second picture to blend with", refers=Refers.PICTURE)
    blend_weight: float = option("Share", float, 0.5, "The second one's share of the blend", limits=(0, 1))
    like: str = option("Blockout", str, "", "A mesh whose shape, size and place the result takes", refers=Refers.OBJECT)
    takes: int | None = option("Takes", int, None, "Make this many candidates, to choose from", limits=(1, 16))
    steps: int | None = option("Steps", int, None, "Sampling steps in each stage of the model", limits=(1, 150))
    guidance: float | None = option("Guidance", float, None, "How strongly to follow the input", limits=(1, 30))
    painter: str = option("Painter", str, "auto", "The image model, for a style and for what has no colour")
    retries: int = option("Retries", int, 5, "How often to sample again after fragments", limits=(0, 10))
    resolution: int | None = option(
        "Resolution", int, None, "512 or 1024 voxels a side, for a model that has the choice", limits=(512, 1024)
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.prompt.strip() or self.image or self.source):
            remedy = 'Describe the object, such as "a wooden chair", or choose a picture of it.'
            raise GessoError(Code.OPTION, "There is neither a prompt nor a picture.", remedy)
        if self.blend.strip() and self.blend_image:
            raise GessoError(Code.OPTION, "The blend has both a prompt and a picture.", "Give it one of the two.")
        if self.source and (idle := [name for name in _GENERATING if getattr(self, name, None)]):
            cause = f"A source is converted as it is, so there is no use for {' or '.join(idle)}."
            raise GessoError(Code.OPTION, cause, "Give one or the other.")

    @classmethod
    def inheritable(cls, defaults: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """An image model that is the whole batch's `model` is the `painter` here."""
        tasks = ModelTask.SHAPE_GENERATOR, ModelTask.VIEW_DENOISER, ModelTask.MULTI_VIEW_GENERATOR
        defaults = catalogue.with_model_for(defaults, *tasks)
        if str(defaults.get("model", "auto")) in (*catalogue.able_to(ModelTask.SHAPE_GENERATOR), "auto", "starter"):
            return defaults
        return {"painter": defaults["model"]} | {name: value for name, value in defaults.items() if name != "model"}

    def models(self, installed: bool) -> list[str]:
        if self.source or not installed:
            return [] if self.source else [self.painter, *self.lora_names(), self.model]
        generator, painters = (
            self.candidates()[0],
            self.picture().candidates() if self.draws_picture else self.painters(),
        )
        return [painters[0].name, *self.lora_names(), generator.name]

    def picture(self) -> PictureOptions:
        """By which the prompt is drawn."""
        return PictureOptions(self.prompt, self.painter, self.seed, **self.styling())

    def painters(self) -> list[Model]:
        """A reference is a style here, which a multi-view model would take for a picture of the object."""
        painting = TextureOptions("any", self.painter, **self.styling())
        return painting.denoisers() if self.reference else painting.candidates()

    @property
    def restyles(self) -> bool:
        """Whether colours that come with the shape, or from a picture, are painted again. A drawn one has the style."""
        return self.is_styled and not (self.source or self.draws_picture)

    @property
    def draws_picture(self) -> bool:
        return not (self.image or self.source) and (self.via_picture or shape_generators.goes_via_picture(self.model))

    @property
    def wants_splats(self) -> bool:
        return False

    def shared(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in GenerationOptions.definitions()}

    @property
    def inputs(self) -> list[str]:
        """The kinds that the shape generator must read, the main one first."""
        main = "pictures" if self.image or self.draws_picture else "prompts"
        second = "pictures" if self.blend_image else "prompts" if self.blend.strip() else main
        return list(dict.fromkeys([main, second]))

    def candidates(self, splats_suffice: bool = False) -> list[Model]:
        """For splats, the models that make their own come first, since those are better than a fit to a mesh."""
        found = shape_generators.candidates(self.model, self.inputs)
        if self.resolution and (self.model != catalogue.AUTO or found[0].settings.resolutions):
            shape_generators.require_resolution(found[0], self.resolution)
        for_splats = splats_suffice or self.wants_splats
        return sorted(found, key=lambda model: for_splats and not model.settings.makes_splats)


@dataclass(frozen=True)
class MeshOptions(GenerationOptions):
    kind = "mesh"

    triangles: int = option("Triangles", int, 10_000, "The most that the mesh may have", limits=(100, 500_000))
    size: int = option("Size", int, 1024, "Width and height of the textures, in pixels", limits=(64, MAX_SIZE))
    quads: bool = option("Quads", bool, False, "Remesh into quads, each of which counts as two triangles")
    lods: int = option("LODs", int, 0, "Levels of detail to add, each with half the triangles", limits=(0, 4))
    collider: bool = option("Collider", bool, False, "Add a convex collision mesh")
    splats: bool = option("Splats too", bool, False, "Also add the same object as Gaussian splats")

    @property
    def wants_splats(self) -> bool:
        return self.splats

    def require_room_in(self, suffix: str) -> None:
        super().require_room_in(suffix)
        if self.splats and suffix != ".blend":
            raise GessoError(Code.OPTION, "Only a .blend holds both a mesh and its splats.")


@dataclass(frozen=True)
class ShapeRequest:
    options: MeshOptions
    pictures: list[InputImage] = field(default_factory=list)
    blend: InputImage | None = None
    blockout: TriMesh | None = None
    splats_suffice: bool = False  # so a model that makes splats need make no mesh


@dataclass(frozen=True)
class SplatsToMeshRequest:
    """Makes the one solid of a `ShapeResult` from splats."""

    options: MeshOptions
    splats: Splats


@dataclass(frozen=True)
class ShapeResult:
    solids: list[TriMesh]  # clean and in full detail, one for each take, unless splats sufficed
    recipes: list[dict[str, Any]]
    notes: list[str]
    cutout: ImageData | None  # RGBA: the first picture's object, unless that is a sketch
    splats: list[Splats] = field(default_factory=list)  # likewise, if the model makes any. They lie as the solids do
    origin: list[float] | None = None  # of a solid that was made from splats, among those
    materials: list[MaterialPoints] = field(default_factory=list)  # as with the splats


@dataclass(frozen=True)
class BakeRequest:
    """Its result is a `TextureResult` with one tile, of a colour and a normal map, and the material's other maps."""

    mesh: Mesh
    tangents: Floats  # (triangles, 3 corners, 4): Blender's tangent, and the sign of the bitangent
    detail: TriMesh
    recipe: dict[str, Any]
    cutout: ImageData | None = None
    splats: Splats | None = None  # whose colours it takes
    material: MaterialPoints | None = None
    reference: bytes | ImageData = b""  # see `TextureRequest`


KIND = JobKind(
    MeshOptions,
    "make a textured mesh from a prompt, pictures or splats",
    {ShapeRequest: "generate", SplatsToMeshRequest: "from_splats", BakeRequest: "bake"},
    (ShapeResult, TextureResult),
    picture_input="image",
)
