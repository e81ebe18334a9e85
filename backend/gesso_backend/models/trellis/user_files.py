"""The user's own copy of DINOv3, such as Meta's gated file, for the registry. Blender imports this too."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.registry.headers import read_shapes
from gesso_backend.core.registry.model import Model
from gesso_backend.core.registry.user_models import UserModel, of_kind

_FAMILY = "trellis2"
_PREFIXES = ("embeddings.", "layer.", "norm.")
# Among DINOv3's sizes, only ViT-L/16 has these.
_MARKS = {"embeddings.register_tokens": [1, 4, 1024], "layer.23.mlp.up_proj.weight": [4096, 1024]}


def is_model_folder(_folder: Path) -> bool:
    return False


def recognise(path: Path) -> UserModel:
    shapes = read_shapes(path)
    has_more = not all(name.startswith(_PREFIXES) for name in shapes)  # as ComfyUI's bundles do
    if has_more or any(shapes.get(name) != shape for name, shape in _MARKS.items()):
        raise GessoError(Code.MODEL, f"{path.name} is not DINOv3 ViT-L/16.")
    return UserModel("dinov3", str(path), "encoder", _FAMILY, round(path.stat().st_size / 1e6, 1))


def found_beside(_root: Path) -> Iterator[UserModel]:
    return iter(())


def checkpoints(published: Mapping[str, Model]) -> dict[str, Model]:
    """The published model under its own name, with the user's encoder in place of the download."""
    own = [file for file in of_kind("encoder").values() if file.family == _FAMILY and file.locate()]
    models = [model for model in published.values() if own and model.family.name == _FAMILY]
    return {model.name: replace(model, parts=model.parts | {"pictures": own[0]}) for model in models}
