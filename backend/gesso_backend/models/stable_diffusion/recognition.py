"""What a weights file is, told from the names and shapes of its tensors. File names prove nothing."""

import re

from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.registry.headers import TensorShapes
from gesso_backend.core.registry.user_models import FileKind

# The width of the text that cross-attention reads.
_FAMILY_BY_WIDTH: dict[int, str] = {768: "sd15", 2048: "sdxl"}
_FOREIGN_WIDTHS = {1024: "Stable Diffusion 2", 1280: "SDXL's refiner"}
_FOREIGN_NAMES = {"Flux": r"double_blocks|single_transformer_blocks", "Stable Diffusion 3": r"joint_blocks"}
_FOREIGN_SCHEDULES = {"edm_mean": "Playground 2.5", "edm_vpred.sigma_max": "CosXL"}  # SDXL's tensors, and one of these
_FOREIGN_SCHEDULERS = {"EDM": "an EDM model, such as Playground 2.5 or CosXL", "FlowMatch": "a flow model"}
_LORA_INPUT = r"(lora[._]down|lora_A|lora\.down)\b"


def identify(shapes: TensorShapes, name: str) -> tuple[FileKind, str]:
    """For a single file, in the original layout or in diffusers'. `name` is what refusals call it."""
    if _has(shapes, r"\.(hada_w|lokr_w|dora_scale|lora_mid)"):
        raise _refusal(name, "is a LyCORIS or DoRA file, not a plain LoRA")
    if _has(shapes, r"^lora_controlnet|task_embedding"):
        raise _refusal(name, "is a union ControlNet or a Control-LoRA, not a plain depth ControlNet")
    family = family_of(shapes, name)
    if _has(shapes, _LORA_INPUT):
        return "lora", family
    if _has(shapes, r"input_hint_block|controlnet_cond_embedding"):
        return "depth", family
    parts = {
        "UNet": r"^model\.diffusion_model\.",
        "text encoder": r"^(cond_stage_model|conditioner)\.",
        "VAE": r"^(first_stage_model|vae)\.",
    }
    for part, pattern in parts.items():
        if not _has(shapes, pattern):
            raise _refusal(name, f"is no whole checkpoint: it has no {part}")
    return "checkpoint", family


def family_of(shapes: TensorShapes, name: str) -> str:
    refuse_foreign_marks(shapes, name)
    for foreign, pattern in _FOREIGN_NAMES.items():
        if _has(shapes, pattern):
            raise _refusal(name, f"is for {foreign}")
    if _input_width(shapes, r"(^conv_in|diffusion_model\.input_blocks\.0\.0)\.weight") not in (None, 4):
        raise _refusal(name, "is an inpainting or editing model")
    width = _input_width(shapes, rf"attn2.*to_k(\.weight|.*{_LORA_INPUT}|_lora\.down)")
    if width in _FOREIGN_WIDTHS:
        raise _refusal(name, f"is for {_FOREIGN_WIDTHS[width]}")
    if width in _FAMILY_BY_WIDTH:
        return _FAMILY_BY_WIDTH[width]
    # A LoRA may leave cross-attention alone. Only SDXL has a second encoder, or several blocks in one attention.
    if _has(shapes, r"add_embedding|label_emb|^lora_te[12]_|^text_encoder_2\.|\d[._]transformer_blocks[._][1-9]"):
        return "sdxl"
    if _has(shapes, r"down_blocks[._]0[._]attentions|input_blocks[._]1[._]1[._]|^lora_te_"):
        return "sd15"
    raise _refusal(name, "is no checkpoint, LoRA or ControlNet of a family that Gesso knows")


def refuse_foreign_marks(shapes: TensorShapes, name: str) -> None:
    """A model with another noise schedule would load, and paint rubbish."""
    for mark, foreign in _FOREIGN_SCHEDULES.items():
        if mark in shapes:
            raise _refusal(name, f"is {foreign}, whose noise schedule is not SDXL's")


def refuse_foreign_scheduler(config: object, name: str) -> None:
    """The same for a diffusers folder, by its scheduler's config."""
    scheduler = str(config.get("_class_name")) if isinstance(config, dict) else ""
    for prefix, foreign in _FOREIGN_SCHEDULERS.items():
        if scheduler.startswith(prefix):
            raise _refusal(name, f"is {foreign}, whose noise schedule is not Stable Diffusion's")


def _has(shapes: TensorShapes, pattern: str) -> bool:
    return any(map(re.compile(pattern).search, shapes))


def _input_width(shapes: TensorShapes, pattern: str) -> int | None:
    return next((shape[1] for key, shape in shapes.items() if len(shape) > 1 and re.search(pattern, key)), None)


def _refusal(name: str, reason: str) -> GessoError:
    return GessoError(Code.MODEL, f"{name} {reason}.", "Gesso takes SD1.5 and SDXL models.")
