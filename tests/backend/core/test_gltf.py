import json
import struct

import meshopt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gesso_backend.core.gltf import Document


def empty(folder):
    return Document({"asset": {"version": "2.0"}}, [], folder)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("gltf")


VALUES = st.sampled_from(["i1", "u1", "<i2", "<u2", "<u4", "<f4"]).flatmap(
    lambda dtype: arrays(dtype, st.tuples(st.integers(1, 9), st.integers(1, 4)), elements=st.integers(0, 100))
)


@given(st.lists(VALUES, min_size=1, max_size=4), st.sampled_from(["", "a b#é.bin"]))
def test_accessors_and_unknown_entries_come_back_as_they_were_written(folder, all_values, buffer):
    document = empty(folder)
    document.json["extensions"] = {"ACME_thing": {"text": "é", "nothing": None}}
    for values in all_values:
        document.add_accessor(values)
    document.write(folder / "file", buffer)
    back = Document.read(folder / "file")
    assert back.json["extensions"] == document.json["extensions"]
    for index, values in enumerate(all_values):
        assert (back.accessor(index).dtype, back.accessor(index).tolist()) == (values.dtype, values.tolist())


def test_normalised_and_sparse_values(tmp_path):
    document = empty(tmp_path)
    document.add_accessor(np.array([[-128], [0], [127]], "i1"), normalized=True)
    document.json["accessors"][0]["sparse"] = {
        "count": 1,
        "indices": {"bufferView": document.add_view(b"\x01"), "componentType": 5121},
        "values": {"bufferView": document.add_view(b"\x7f")},
    }
    assert document.accessor(0).tolist() == [[-1], [1], [1]]


def test_meshopt_is_decoded_and_stays_compressed_in_a_copy(tmp_path):
    values, document = np.arange(3000, dtype="<f4").reshape(-1, 3), empty(tmp_path)
    document.add_accessor(values)
    packed = {"count": len(values), "byteStride": 12, "mode": "ATTRIBUTES"}
    document.json["bufferViews"][0] |= {"byteLength": values.nbytes, "extensions": {"EXT_meshopt_compression": packed}}
    document.stored[0] = memoryview(meshopt.encode_gltf_buffer(values, "ATTRIBUTES"))
    document.write(tmp_path / "a.glb")
    assert (tmp_path / "a.glb").stat().st_size < values.nbytes / 2
    assert np.array_equal(Document.read(tmp_path / "a.glb").accessor(0), values)


@given(st.data())
def test_a_damaged_file_reads_or_raises_a_value_error(folder, data):
    document = empty(folder)
    document.add_accessor(np.ones((5, 3), "<f4"))
    document.write(path := folder / "damaged.glb")
    content = bytearray(path.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] = data.draw(st.integers(0, 255))
    path.write_bytes(content[: data.draw(st.sampled_from([len(content), len(content) - 9, 10]))])
    try:
        values = Document.read(path).accessor(0)
    except ValueError as error:
        assert str(error).startswith(("could not be read", "is glTF"))
    else:
        assert values.ndim == 2


def test_a_missing_buffer_and_an_old_version_are_named(tmp_path):
    tree = {"asset": {"version": "2.0"}, "buffers": [{"uri": "a%20b.bin"}], "bufferViews": [{"buffer": 0}]}
    (path := tmp_path / "a.gltf").write_text(json.dumps(tree))
    with pytest.raises(ValueError, match=r"refers to a b\.bin, which is missing"):
        Document.read(path)
    text = b'{"asset":{"version":"1.0"}}'
    path.write_bytes(struct.pack("<4sIIII", b"glTF", 1, 20 + len(text), len(text), 0) + text)
    with pytest.raises(ValueError, match=r"is glTF 1\.0"):
        Document.read(path)
