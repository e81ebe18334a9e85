"""A model's folder has one safetensors file, whose metadata describe it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.torch import load_file, save

from gesso_backend.core import disk
from gesso_backend.core.assemblies.forms import STATIONS, Reals
from gesso_backend.models.part_diffusion.network import PartConfig, PartDenoiser

FILE = "parts.safetensors"


@dataclass(frozen=True)
class PartModel:
    network: PartDenoiser
    turnings: Reals  # (profiles, stations): those of turned parts, which a token chooses among
    sizes: dict[str, list[list[float]]]  # by kind, the least and the most that it was trained on


def load_part_model(folder: Path) -> PartModel:
    with safe_open(folder / FILE, "pt") as file:
        facts = json.loads(file.metadata()["gesso"])
    network = PartDenoiser(PartConfig(**facts["config"]))
    network.load_state_dict(load_file(folder / FILE))
    return PartModel(network, np.reshape(facts["turnings"], (-1, len(STATIONS))), facts["sizes"])


def store_part_model(model: PartModel, folder: Path, credit: str) -> None:
    """In fp16."""
    tensors = {name: tensor.half().cpu() for name, tensor in model.network.state_dict().items()}
    facts = {"config": asdict(model.network.config), "turnings": model.turnings.round(3).tolist(), "sizes": model.sizes}
    folder.mkdir(parents=True, exist_ok=True)
    with disk.atomic_write(folder / FILE) as partial:
        partial.write_bytes(save(tensors, {"gesso": json.dumps(facts), "credit": credit}))
