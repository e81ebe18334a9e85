"""A model's folder: for each scale, a safetensors file whose metadata describe it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save

from gesso_backend.models.pyramid_diffusion.network import ScaleConfig, ScaleDenoiser


@dataclass
class Scale:
    network: ScaleDenoiser
    layouts: dict[str, list[float]] = field(default_factory=dict)  # by style, what its towns usually have of LAYOUT
    styles_with_heights: list[str] = field(default_factory=list)  # in its training plans
    seconds: float = 0  # of training so far
    windows: int = 0  # that it has been trained on


def file_name(cell: int) -> str:
    return f"scale_{cell}m.safetensors"


def load_scales(folder: Path) -> list[Scale]:
    """The coarsest comes first."""
    scales = [_load(folder / file_name(1))]
    while cell := scales[0].network.config.coarser_cell:
        scales.insert(0, _load(folder / file_name(cell)))
    return scales


def _load(path: Path) -> Scale:
    with safe_open(path, "pt") as file:
        facts = json.loads(file.metadata()["gesso"])
    config = facts.pop("config")
    network = ScaleDenoiser(ScaleConfig(**config | {"widths": tuple(config["widths"])}))
    network.load_state_dict(load_file(path))
    return Scale(network, **facts)


def store_scale(scale: Scale, folder: Path, credit: str) -> None:
    """In fp16. The old weights stay until the new ones are whole."""
    tensors = {name: tensor.half().cpu().contiguous() for name, tensor in scale.network.state_dict().items()}
    facts = vars(scale) | {"config": asdict(scale.network.config), "seconds": round(scale.seconds)}
    del facts["network"]
    path = folder / file_name(scale.network.config.cell)
    folder.mkdir(parents=True, exist_ok=True)
    path.with_suffix(".part").write_bytes(save(tensors, {"gesso": json.dumps(facts), "credit": credit}))
    path.with_suffix(".part").replace(path)
