"""The names and shapes in a safetensors file, read without its tensors, and without that package: Blender lacks it."""

import json
import stat
from functools import lru_cache
from pathlib import Path

from gesso_backend.core.errors import Code, GessoError

_MAX_HEADER_BYTES = 2**24  # SDXL's takes 400 kB
_PICKLE_STARTS = (b"PK\x03\x04", b"\x80\x02\x8a\x0a")  # torch's zip archive, and its older stream

TensorShapes = dict[str, list[int]]


def pickle_error(path: Path) -> GessoError:
    cause = f"{path.name} is a pickle, which can run code when it is loaded."
    return GessoError(Code.MODEL, cause, "Use the model's .safetensors file.")


def read_shapes(path: Path) -> TensorShapes:
    """Raises GessoError unless the file is as long as its header says."""
    try:
        with path.open("rb") as file:
            start = file.read(8)
            if (length := int.from_bytes(start, "little")) > _MAX_HEADER_BYTES:
                raise pickle_error(path) if start.startswith(_PICKLE_STARTS) else ValueError
            tensors = json.loads(file.read(length))
        tensors.pop("__metadata__", None)
        expected = 8 + length + max(int(tensor["data_offsets"][1]) for tensor in tensors.values())
        shapes = {name: list(map(int, tensor["shape"])) for name, tensor in tensors.items()}
        size = path.stat().st_size
    except OSError as error:
        raise GessoError(Code.FILE, f"{path} cannot be read ({error.strerror}).") from error
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        cause = f"{path.name} is damaged, or is no safetensors file."
        raise GessoError(Code.MODEL, cause, "Download it again.") from error
    if size != expected:
        raise GessoError(Code.MODEL, f"{path.name} has {size:,} bytes instead of {expected:,}.", "Download it again.")
    return shapes


def is_whole(path: Path) -> bool:
    """False for a file that is absent or empty, and for weights whose copy has stopped half-way."""
    try:
        status = path.stat()
    except OSError:
        return False
    if not stat.S_ISREG(status.st_mode) or not status.st_size:
        return False
    return path.suffix != ".safetensors" or _matches_its_header(path, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=4096)  # a panel asks at every redraw
def _matches_its_header(path: Path, _size: int, _modified: int) -> bool:
    try:
        return bool(read_shapes(path))
    except GessoError:
        return False
