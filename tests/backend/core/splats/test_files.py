import gzip
import re
import struct
import tracemalloc
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from gesso_backend.core.errors import GessoError
from gesso_backend.core.splats import files
from tests.support.splats import assert_alike, covariances, ply_bytes, ply_columns, random_splats, read_splats

FORMS = ("ascii", "binary_little_endian", "binary_big_endian")
SOME = random_splats(20, degree=1)
COLUMNS = ply_columns(SOME)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("splats")


def read(folder, content, name="a.ply"):
    (folder / name).write_bytes(content)
    return read_splats(folder / name)


def written(folder, splats, name):
    files.write(splats, folder / name)
    return (folder / name).read_bytes()


def spz_header(version=3, count=1, degree=0, bits=12):
    return struct.pack("<4sIIBBBB", b"NGSP", version, count, degree, bits, 0, 0)


def as_version_4(version_3, extensions=b""):
    plain = gzip.decompress(version_3)
    count, degree = struct.unpack_from("<IB", plain, 8)
    ends = 16 + count * np.cumsum([0, 9, 1, 3, 3, 4, 3 * (degree + 1) ** 2 - 3])
    blocks = [block for start, end in pairwise(ends) if (block := plain[start:end])]
    streams = [*map(zstandard.compress, blocks)]
    sizes = [size for pair in zip(streams, blocks, strict=True) for size in map(len, pair)]
    header = spz_header(4, count, degree, plain[13])[:15] + struct.pack("<BI12x", len(blocks), 32 + len(extensions))
    return b"".join([header, extensions, np.array(sizes, "<u8").tobytes(), *streams])


@given(st.integers(0, 3), st.sampled_from(FORMS), st.sampled_from(["float", "double"]), st.booleans(), st.randoms())
def test_a_ply_is_read_in_any_order_and_form(folder, degree, form, kind, windows, random):
    splats = random_splats(random.randint(1, 9), degree, random.randrange(99))
    columns = [*ply_columns(splats).items(), ("nx", np.zeros(len(splats)))]
    random.shuffle(columns)
    more = ["element face 0", "property list uchar int vertex_indices"] * random.randrange(2)
    found, notes = read(folder, ply_bytes(dict(columns), form, kind, "\r\n" if windows else "\n", more=more), "é.PLY")
    assert_alike(found, splats)
    assert not notes


@given(st.integers(0, 3), st.integers(0, 99), st.sampled_from([0.01, 1, 5000]))
def test_each_format_keeps_what_it_can(folder, degree, seed, size):
    splats = random_splats(30, degree, seed, size=min(0.5, 100 / size)).scale_translate(size, 0)
    assert_alike(read(folder, written(folder, splats, "a.ply"))[0], splats, 1e-6 * max(size, 1))
    for name, expected in (("a.spz", splats), ("a.splat", splats.of_degree(0))):
        found = read(folder, first := written(folder, splats, name), name)[0]
        assert np.abs(found.means - splats.means).max() < 2e-4 * size
        assert_alike(replace(found, means=splats.means), expected, 0.014)
        assert written(folder, splats, name) == first


def test_a_format_says_what_it_drops(folder):
    assert "beyond what an .spz holds" in files.write(SOME.scale_translate(1e4, 0), folder / "a.spz")[0]
    assert "no view-dependent colour" in files.write(SOME, folder / "a.splat")[0]
    assert not files.write(SOME.of_degree(0), folder / "a.splat")


@pytest.mark.parametrize("degree", [0, 3])
def test_spz_version_4_equals_version_3(folder, degree):
    third = written(folder, random_splats(50, degree), "a.spz")
    expected = read(folder, third, "a.spz")[0]
    assert_alike(read(folder, as_version_4(third), "a.spz")[0], expected)
    right_down_front = struct.pack("<II3sIII", 7, 3, b"any", 0xADBE0003, 4, 6)
    assert_alike(
        read(folder, as_version_4(third, right_down_front), "a.spz")[0], expected.scale_translate([1, -1, -1], 0)
    )


def test_spz_version_2_has_three_bytes_for_a_rotation(folder):
    means = b"".join((4096 * each).to_bytes(3, "little", signed=True) for each in (1, -2, 3))
    content = spz_header(2) + means + bytes([51, 128, 128, 128, 160, 144, 144, 128, 128, 218])
    splats = read(folder, gzip.compress(content), "a.spz")[0]
    assert (splats.means.tolist(), splats.opacities[0]) == ([[1, -2, 3]], pytest.approx(0.2))
    assert np.allclose(covariances(splats.scales, splats.rotations), np.diag(np.exp([-2, 0, -2])), atol=0.01)


def test_the_flat_splats_of_2dgs_get_a_thickness(folder):
    splats = read(folder, ply_bytes({name: COLUMNS[name] for name in COLUMNS if name != "scale_2"}))[0]
    assert np.allclose(splats.scales[:, :2], SOME.scales[:, :2])
    assert (splats.scales[:, 2] < 0.01 * splats.scales[:, 0]).all()


def test_splats_with_nan_are_left_out_and_counted(folder):
    columns = {name: column.copy() for name, column in COLUMNS.items()}
    columns["x"][0], columns["f_rest_3"][1], columns["scale_0"][2], columns["opacity"][3] = np.nan, np.inf, 999, np.inf
    splats, notes = read(folder, ply_bytes(columns))
    assert notes == ["3 of the 20 splats had NaN or infinite values, and were left out."]
    assert splats.opacities[0] == 1
    assert_alike(splats[1:], SOME[4:])


POINTS = {name: COLUMNS[name] for name in "xyz"}
BAD = {
    "is a plain point cloud, not": ("a.ply", ply_bytes(POINTS)),
    "is a mesh, not": ("a.ply", ply_bytes(POINTS, more=["element face 2", "property list uchar int vertex_index"])),
    "is a compressed PLY": ("a.ply", ply_bytes({"packed_rotation": COLUMNS["x"]})),
    "it holds 19 of the 20 splats": ("a.ply", ply_bytes(COLUMNS)[:-1]),
    "is cut short or damaged": ("a.ply", ply_bytes(COLUMNS, "ascii")[:-50]),
    "its header has no end": ("a.ply", ply_bytes(COLUMNS)[:99]),
    "holds 20 of the 19,000,000": ("a.ply", ply_bytes(COLUMNS, count=19_000_000)),
    "cannot hold the 19,000,000": ("a.ply", ply_bytes(COLUMNS, "ascii", count=19_000_000)),
    "claims 1,000,000,000 splats, and the limit": ("a.ply", ply_bytes(COLUMNS, count=10**9)),
    "claims 2,000,000,000 splats, and the limit": ("a.spz", gzip.compress(spz_header(count=2 * 10**9))),
    "expands to more than the 1 splats": ("a.spz", gzip.compress(spz_header()) + gzip.compress(bytes(2**24)) * 200),
    "lacks the property opacity": ("a.ply", ply_bytes({name: COLUMNS[name] for name in COLUMNS if name != "opacity"})),
    "has 10 f_rest properties": ("a.ply", ply_bytes(COLUMNS | {"f_rest_9": COLUMNS["x"]})),
    "holds only splats with NaN": ("a.ply", ply_bytes(COLUMNS | {"z": np.full(20, np.nan)})),
    "holds no splats": ("a.splat", b""),
    "no multiple of 32": ("a.splat", bytes(33)),
    "rotations make no sense": ("a.splat", b"<html>".ljust(64)),
    "is not a PLY file": ("a.ply", b"version https://git-lfs"),
    "is not an SPZ file": ("a.spz", b"<html>".ljust(64)),
    "SPZ version 9": ("a.spz", spz_header(9)),
    "not a kind of file for splats": ("a.ksplat", b""),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_named_for_what_it_is_before_memory_is_spent(folder, cause):
    tracemalloc.start()
    try:
        with pytest.raises(GessoError, match=cause):
            read(folder, *BAD[cause][::-1])
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["a.ply", "text.ply", "a.splat", "a.spz", "4.spz", "inner.spz"])
@given(
    changes=st.lists(st.tuples(st.floats(0, 1), st.binary(max_size=3), st.integers(0, 3)), max_size=4),
    cut=st.floats(0, 9),
)
def test_any_damage_gives_sound_splats_or_a_clear_error(folder, name, changes, cut):
    content = ply_bytes(COLUMNS, "ascii") if name == "text.ply" else written(folder, SOME, name)
    content = {"4.spz": as_version_4, "inner.spz": gzip.decompress}.get(name, bytes)(content)
    for place, new, dropped in changes:
        start = int(place**3 * len(content))  # more often in the header
        content = content[:start] + new + content[start + dropped :]
    content = content[: int(cut * len(content))]
    try:
        splats = read(folder, gzip.compress(content) if name == "inner.spz" else content, name)[0]
    except GessoError as error:
        assert re.match(rf"{name} (is|has|holds|lacks) |The file claims", error.cause)
    else:
        assert splats.finite_mask().all()
        assert np.allclose(np.linalg.norm(splats.rotations, axis=1), 1, atol=1e-3)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    before = written(tmp_path, SOME, "a.spz")
    with pytest.raises(GessoError, match="from the origin"):
        files.write(SOME.scale_translate(1, 1e8), tmp_path / "a.spz")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]
