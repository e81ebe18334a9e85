"""Messages as bytes: a prefix with two lengths, JSON, then the raw arrays that the JSON points into.

Nothing is pickled. Only messages, requests, results and the dataclasses in their fields can be built from a frame.
"""

import json
import struct
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, get_args

import numpy as np

from gesso_backend.core import job_kinds, messages
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.messages import ProbeResult, ServiceRequest

MAX_JSON_BYTES = 2**20
MAX_REQUEST_BYTES = 2**31
MAX_FRAME_BYTES = 2**34  # twice the largest result: eight sets of 8K maps that do not compress, and what was sent

_MAGIC = b"GSSO"
_PREFIX = struct.Struct("<4sIQ")  # magic, bytes of JSON, bytes of arrays
_ALIGNMENT = 8
_DTYPES = ("<f4", "<i4", "|u1")


def encode(message: object, limit: int | None = None) -> list[memoryview]:
    """The pieces of one frame, to be sent in order. Arrays are not copied. `limit` may lower the usual one."""
    payload: list[memoryview] = []
    length = 0

    def store(data: memoryview) -> list[int]:
        nonlocal length
        start, padding = length, bytes(-len(data) % _ALIGNMENT)
        payload.extend((data, memoryview(padding)))
        length += len(data) + len(padding)
        return [start, start + len(data)]

    def describe(value: Any) -> dict[str, Any]:
        if isinstance(value, bytes):
            return {"$": "bytes", "span": store(memoryview(value))}
        if isinstance(value, np.ndarray):
            span = store(value.ravel().view(np.uint8).data)
            return {"$": "array", "span": span, "dtype": value.dtype.str, "shape": value.shape}
        return {"$": type(value).__name__} | {entry.name: getattr(value, entry.name) for entry in fields(value)}

    text = json.dumps(message, default=describe).encode()
    text += b" " * (-len(text) % _ALIGNMENT)
    _check_lengths(len(text), length, limit or MAX_FRAME_BYTES)
    return [memoryview(_PREFIX.pack(_MAGIC, len(text), length) + text), *filter(len, payload)]


def too_large(what: str, refusal: GessoError) -> GessoError:
    """`encode`'s refusal, for the user."""
    cause = f"The {what} is too large to pass between Blender and the backend. {refusal.cause}"
    return GessoError(Code.INPUT, cause, "Choose a smaller size, or fewer objects at once.")


def decode(frame: bytes) -> Any:
    decoder = Decoder()
    decoder.feed(frame)
    return decoder.take()


class Decoder:
    """Collects a stream's bytes, however they are cut, and gives back whole messages."""

    def __init__(self, limit: int = MAX_FRAME_BYTES) -> None:
        self.limit = limit
        self._buffer = bytearray()

    def feed(self, data: bytes) -> None:
        self._buffer += data

    def take(self) -> object | None:
        """The next message, or None until all of it is here. An oversized one is refused by its prefix alone."""
        if len(self._buffer) < _PREFIX.size:
            return None
        magic, text_length, payload_length = _PREFIX.unpack_from(self._buffer)
        if magic != _MAGIC:
            raise GessoError(Code.PROTOCOL, "The other side does not speak Gesso's protocol.")
        _check_lengths(text_length, payload_length, self.limit)
        middle = _PREFIX.size + text_length
        end = middle + payload_length
        if len(self._buffer) < end:
            return None
        if end > len(self._buffer) - end:  # the smaller part is copied, since a frame may have gigabytes
            frame, self._buffer = self._buffer, self._buffer[end:]
        else:
            frame = self._buffer[:end]
            del self._buffer[:end]
        return _parse(frame[_PREFIX.size : middle], memoryview(frame)[middle:end])


@cache
def _classes() -> dict[str, type]:
    results = [result for kind in job_kinds.kinds().values() for result in kind.results]
    found = {*_dataclasses_in(messages.Message, ServiceRequest, ProbeResult, *job_kinds.runners(), *results)}
    by_name = {cls.__name__: cls for cls in found}
    assert len(by_name) == len(found), "two classes that travel in frames have one name"
    return by_name


def _dataclasses_in(*annotations: Any) -> Iterator[Any]:
    for annotation in annotations:
        if is_dataclass(annotation):
            yield annotation
            yield from _dataclasses_in(*(entry.type for entry in fields(annotation)))
        yield from _dataclasses_in(*get_args(annotation))


def _check_lengths(text: int, payload: int, limit: int) -> None:
    for length, most in ((text, MAX_JSON_BYTES), (text + payload, limit)):
        if length > most:
            raise GessoError(Code.PROTOCOL, f"A message of {length:,} bytes is over the limit of {most:,}.")


def _parse(text: bytearray, payload: memoryview) -> object:
    def build(entry: dict[str, Any]) -> Any:
        kind = entry.pop("$", None)
        if kind is None:
            return entry
        if kind not in ("bytes", "array"):
            return _classes()[kind](**entry)
        start, end = entry["span"]
        if not 0 <= start <= end <= len(payload):
            raise ValueError("data lies outside the frame")
        if kind == "bytes":
            return bytes(payload[start:end])
        if entry["dtype"] not in _DTYPES:
            raise ValueError("an array has an unknown type")
        return np.frombuffer(payload[start:end], entry["dtype"]).reshape(entry["shape"])

    try:
        message = json.loads(text, object_hook=build)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise GessoError(Code.PROTOCOL, f"A message is malformed ({error}).") from error
    if type(message) not in _classes().values():
        raise GessoError(Code.PROTOCOL, "A message is of no known kind.")
    return message
