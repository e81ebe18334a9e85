"""A model's folder, which holds one safetensors file."""

from pathlib import Path

from safetensors.torch import load_file, save

from gesso_backend.core import disk
from gesso_backend.models.atiss.network import RoomTransformer

FILE = "transformer.safetensors"


def load_network(folder: Path) -> RoomTransformer:
    network = RoomTransformer()
    network.load_state_dict(load_file(folder / FILE))
    return network.eval()


def store_network(network: RoomTransformer, folder: Path, credit: str) -> None:
    """In fp16. The old weights stay until the new ones are whole."""
    tensors = {name: tensor.half().contiguous() for name, tensor in network.state_dict().items()}
    folder.mkdir(parents=True, exist_ok=True)
    with disk.atomic_write(folder / FILE) as path:
        path.write_bytes(save(tensors, {"credit": credit}))
