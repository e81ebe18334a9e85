import json
import struct
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from gesso_backend.core import framing
from gesso_backend.core.errors import GessoError
from gesso_backend.core.messages import Done, JobEvent, Preview, Submit
from gesso_backend.features.texture.spec import TextureOptions, TextureRequest, TextureResult
from tests.support import shapes

SUBMIT = Submit(1, TextureRequest(shapes.wall(), TextureOptions('"$": {苔}')))


def as_bytes(message):
    return b"".join(framing.encode(message))


def decoded(data):
    decoder = framing.Decoder()
    decoder.feed(data)
    return decoder.take()


def frame(value, payload=b""):
    text = value if isinstance(value, bytes) else json.dumps(value).encode()
    return struct.pack("<4sIQ", b"GSSO", len(text), len(payload)) + text + payload


@given(st.lists(st.binary(max_size=50), max_size=4), st.text(), st.lists(st.integers(0, 900), max_size=8))
def test_messages_survive_any_cuts(files, note, cuts):
    sent = [
        JobEvent(job, Done(TextureResult([{"colour": file} for file in files], {"seed": job}, [note])))
        for job in range(3)
    ]
    stream, decoder, received = b"".join(map(as_bytes, sent)), framing.Decoder(), []
    for start, end in pairwise([0, *sorted(cuts), None]):
        decoder.feed(stream[start:end])
        received += iter(decoder.take, None)
    assert received == sent


@given(arrays(st.sampled_from(["<f4", "<i4", "|u1"]), array_shapes(min_side=0)))
def test_arrays_keep_type_shape_and_bits_even_when_strided(array):
    back = decoded(as_bytes(Preview(array.T))).textures
    assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.T.shape, array.T.tobytes())


def test_a_request_is_a_plain_value():
    back = decoded(as_bytes(SUBMIT)).request
    assert back.options == SUBMIT.request.options
    assert all(np.array_equal(array, vars(SUBMIT.request.mesh)[name]) for name, array in vars(back.mesh).items())


@given(st.data())
def test_a_truncated_frame_is_awaited(data):
    whole = as_bytes(SUBMIT)
    assert decoded(whole[: data.draw(st.integers(0, len(whole) - 1))]) is None


@given(st.data())
def test_a_damaged_frame_raises_only_our_error(data):
    damaged = bytearray(as_bytes(SUBMIT))
    for _ in range(data.draw(st.integers(1, 3))):
        damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    with suppress(GessoError):
        assert isinstance(decoded(damaged), Submit | None)


@pytest.mark.parametrize(
    "data",
    [
        b"GET / HTTP/1.1\r\n\r\n",
        struct.pack("<4sIQ", b"GSSO", 2**21, 0),
        struct.pack("<4sIQ", b"GSSO", 2, 2**40),
        frame(b"[" * 100_000),
        frame(b"null"),
        frame({"$": "Path"}),
        frame({"$": "Cancel"}),
        frame({"$": "Preview", "textures": {"$": "array", "span": [0, 8], "dtype": "O", "shape": [1]}}, bytes(8)),
        frame({"$": "Preview", "textures": {"$": "bytes", "span": [0, 9]}}, bytes(8)),
    ],
    ids=range(9),
)
def test_nonsense_is_refused(data):
    with pytest.raises(GessoError) as raised:
        decoded(data)
    assert raised.value.code == "protocol"
