"""The options of a mesh job."""

from dataclasses import dataclass

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.option_kinds import Names
from gesso_backend.core.options import MAX_SEED, MAX_SIZE, Options, option

MAX_PICTURES = 8

IMAGE_KINDS = {
    "auto": "Tell from the picture which of the others it is",
    "plain": "An object on a transparent or plain background",
    "photo": "An object among other things, for BiRefNet to cut out",
    "sketch": "A line drawing",
}


@dataclass(frozen=True)
class MeshOptions(Options):
    kind, files = "mesh", ("image", "blend_image")

    prompt: str = option("Prompt", str, "", "What to make. Beside a picture, it only guides the paint")
    image: tuple[str, ...] = option(
        "Pictures", tuple, (), "A picture or a sketch, or several of one object", Names, most=MAX_PICTURES
    )
    triangles: int = option("Triangles", int, 10_000, "The most that the mesh may have", limits=(100, 500_000))
    model: str = option("Model", str, "auto", "The sculptor; auto is the best installed one that reads the input")
    seed: int | None = option("Seed", int, None, "The same seed makes the same mesh", limits=(0, MAX_SEED))
    height: float | None = option(
        "Height", float, None, "In metres. Without it, the longest side is one metre", limits=(0.001, 10_000)
    )
    size: int = option("Size", int, 1024, "Width and height of the textures, in pixels", limits=(64, MAX_SIZE))
    image_kind: str = option("Read as", str, "auto", "What the pictures show", menu=IMAGE_KINDS)
    via_picture: bool = option("By way of a picture", bool, False, "Let the painter draw the prompt, and sculpt that")
    blend: str = option("Blend", str, "", "A second prompt, to blend the shape with")
    blend_image: str = option("Blend picture", str, "", "A second picture, to blend the shape with")
    blend_weight: float = option("Share", float, 0.5, "The second one's share of the blend", limits=(0, 1))
    like: str = option("Blockout", str, "", "A mesh object whose shape, size and place the result takes")
    quads: bool = option("Quads", bool, False, "Remesh into quads, each of which counts as two triangles")
    lods: int = option("LODs", int, 0, "Levels of detail to add, each with half the triangles", limits=(0, 4))
    collider: bool = option("Collider", bool, False, "Add a convex collision mesh")
    takes: int | None = option("Takes", int, None, "Make this many candidates, to choose from", limits=(1, 16))
    steps: int | None = option("Steps", int, None, "Sampling steps in each of the sculptor's stages", limits=(1, 150))
    guidance: float | None = option("Guidance", float, None, "How strongly to follow the input", limits=(1, 30))
    painter: str = option("Painter", str, "auto", "Paints what neither the sculptor nor the picture colours")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.prompt.strip() or self.image):
            remedy = 'Describe the object, such as "a wooden chair", or choose a picture of it.'
            raise GessoError(Code.OPTION, "There is neither a prompt nor a picture.", remedy)
        if self.blend.strip() and self.blend_image:
            raise GessoError(Code.OPTION, "The blend has both a prompt and a picture.", "Give it one of the two.")

    @property
    def inputs(self) -> list[str]:
        """The kinds that the sculptor must read, the main one first."""
        main = "pictures" if self.image or self.via_picture else "prompts"
        second = "pictures" if self.blend_image else "prompts" if self.blend.strip() else main
        return list(dict.fromkeys([main, second]))
