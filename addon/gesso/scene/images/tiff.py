"""What a TIFF file says about its samples, which Blender does not tell."""

import struct
from dataclasses import dataclass

_BITS, _CHANNELS, _EXTRA_SAMPLES, _SAMPLE_FORMAT = 258, 277, 338, 339  # tags
_SHORT = 3


@dataclass(frozen=True)
class Layout:
    is_float: bool
    is_premultiplied: bool
    is_deep: bool  # with more than the backend's reader takes: floats, 32 bits, or 16-bit grey with alpha


def layout(file: bytes) -> Layout | None:
    """Of the first picture. None for a damaged file, or one of another kind."""
    try:
        tags = _short_tags(file)
    except (KeyError, struct.error):
        return None
    is_float, bits = tags.get(_SAMPLE_FORMAT) == 3, tags.get(_BITS, 1)
    is_deep = is_float or bits > 16 or (bits == 16 and tags.get(_CHANNELS) == 2)
    return Layout(is_float, tags.get(_EXTRA_SAMPLES) == 1, is_deep)


def _short_tags(file: bytes) -> dict[int, int]:
    """The first value of each."""
    order = {b"II*\0": "<", b"MM\0*": ">"}[file[:4]]

    def read(code: str, offset: int) -> tuple[int, ...]:
        return struct.unpack_from(order + code, file, offset)

    (directory,), tags = read("I", 4), {}
    for entry in range(directory + 2, directory + 2 + 12 * read("H", directory)[0], 12):
        tag, kind, count, elsewhere = read("HHII", entry)
        if kind == _SHORT:
            (tags[tag],) = read("H", elsewhere if count > 2 else entry + 8)
    return tags
