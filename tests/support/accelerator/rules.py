"""What a GPU refuses, and what makes the host wait for one. Operations go by their names in Python."""

import re

import torch

CPU = torch.device("cpu")

# Their result is on the device that is asked for, or else on the processor, wherever their arguments are.
FACTORIES = {"tensor", "empty", "zeros", "ones", "full", "arange", "linspace", "eye", "rand", "randn", "randint"}
# They take only a shape from their other tensors, or they copy between devices.
_ACROSS_DEVICES = re.compile(r"copy_|new_\w+|(view|expand|reshape)_as|_has_compatible_shallow_copy_type|tensor_split")
_FLOATS_ONLY = re.compile(r"(adaptive_)?(avg|max)_pool\dd|conv\dd|linear|matmul|__matmul__|b?mm")
# The host needs their value, or the size of their result.
_READS = re.compile(
    r"item|tolist|equal|allclose|is_nonzero|__(bool|int|float|index|contains|format)__"
    r"|nonzero|argwhere|masked_select|bincount|unique(_consecutive)?"
)
_EXACT_ON_METAL = 2**24


class Refused(RuntimeError):
    """A real GPU would raise an error here, or give a wrong answer."""


def device_of(tensor):
    """Outside the simulation's own mode, `tensor.device` is always the processor's."""
    allocation = getattr(tensor.untyped_storage(), "allocation", None)
    return allocation.device if allocation else tensor.device


def tensors_in(values):
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from tensors_in(value)


def check_operands(name, args, tensors):
    if name in FACTORIES or _ACROSS_DEVICES.fullmatch(name):
        return
    if name in ("__getitem__", "__setitem__"):
        tensors = _bound_by_indexing(*args)
    elif name not in ("cat", "stack"):
        # A single number on the processor goes with anything, unless the result is written into it.
        written = args[0] if re.fullmatch(r"[a-z]\w*[^_]_|__i[a-z]+__", name) else None
        tensors = [each for each in tensors if each.ndim or each is written or device_of(each) != CPU]
    if len(devices := {str(device_of(tensor)) for tensor in tensors}) > 1:
        raise Refused(f"{name} has tensors on two devices: {' and '.join(sorted(devices))}")


def _bound_by_indexing(indexed, index, value=None):
    """Those that must share a device. An index may come from the processor, and a slice may be filled from anywhere."""
    indices = [each for each in tensors_in([index]) if each.ndim]
    bound = [indexed, *(each for each in indices if device_of(each) != CPU)]
    if indices and isinstance(value, torch.Tensor) and value.ndim:
        bound.append(value)
    return bound


def check_operation(name, tensors, kwargs, device):
    """Of one whose result is on `device`."""
    if (generator := kwargs.get("generator")) and generator.device.type != device.type:
        raise Refused(f"{name} on {device} has a generator on {generator.device}")
    if device == CPU or not tensors:
        return
    if name in ("numpy", "__array__") and not kwargs.get("force"):
        raise Refused(f"numpy cannot read a tensor on {device}")
    if tensors[0].is_floating_point():
        return
    if _FLOATS_ONLY.fullmatch(name):
        raise Refused(f"{name} is not implemented for {tensors[0].dtype} on {device}")
    if device.type == "mps" and name.startswith("unique") and (tensors[0].long().abs() > _EXACT_ON_METAL).any():
        raise Refused(f"{name} on Metal is wrong for integers above 2**24")


def check_result(tensor, device):
    if tensor.dtype == torch.float64 and device.type != "cuda":
        raise Refused(f"{device} has no float64")


def waits(name, args, kwargs, device):
    """Whether an operation on `device` stops the host until the device has done all that it was given."""
    if name in ("__getitem__", "__setitem__"):
        return any(map(_index_waits, args[1] if isinstance(args[1], tuple) else [args[1]]))
    if name == "repeat_interleave":
        return len(list(tensors_in([*args, *kwargs.values()]))) > 1 and "output_size" not in kwargs
    if name == "copy_":
        return device_of(args[0]) != device_of(args[1]) and not kwargs.get("non_blocking")
    if name in ("tensor", "new_tensor"):  # which copy from the host
        return True
    return bool(_READS.fullmatch(name)) or (name == "where" and len(args) == 1)


def _index_waits(index):
    """A mask must be counted, a single number read, and indices from the host copied."""
    if isinstance(index, torch.Tensor):
        on_host = device_of(index) == CPU
        return index.dtype == torch.bool or (on_host if index.ndim else not on_host)
    return isinstance(index, list)
