"""Writing a network as the two files that the backend loads."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from safetensors.torch import save

from gesso_backend.models.trellis.checkpoints import CLASSES


def store(network: Any, stem: Path) -> None:
    """In fp16. The old weights stay until the new ones are whole."""
    name = next(name for name, (kind, _) in CLASSES.items() if isinstance(network, kind))
    tensors = {key: tensor.detach().half().cpu().contiguous() for key, tensor in network.state_dict().items()}
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".json").write_text(json.dumps({"name": name, "args": asdict(network.config)}, indent=1) + "\n")
    stem.with_suffix(".part").write_bytes(save(tensors))
    stem.with_suffix(".part").replace(stem.with_suffix(".safetensors"))
