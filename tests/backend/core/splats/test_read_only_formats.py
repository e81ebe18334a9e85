"""The formats that Gesso reads and does not write: compressed PLY, SOG and glTF."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from gesso_backend.core.errors import GessoError
from gesso_backend.core.splats import files
from tests.support.splat_formats import (
    KHR,
    compressed_ply_bytes,
    decode_webp,
    glb_bytes,
    gltf_attributes,
    sog_files,
    zipped,
)
from tests.support.splats import assert_alike, colours, covariances, random_splats

SOME = random_splats(20, degree=1)
ATTRIBUTES, SOG = gltf_attributes(SOME), sog_files(SOME)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("formats")


def read(folder, name, content):
    (folder / name).write_bytes(content)
    (splats, origin), notes = files.read_centred(folder / name, decode_webp)
    return splats, origin, notes


def with_meta(**changes):
    return zipped(SOG | {"meta.json": json.dumps(json.loads(SOG["meta.json"]) | changes).encode()})


@pytest.mark.parametrize(("count", "degree", "ranges"), [(1, 0, True), (256, 1, False), (600, 3, True)])
def test_a_compressed_ply_is_read_to_within_its_steps(folder, count, degree, ranges):
    splats = random_splats(count, degree)
    found = read(folder, "a.compressed.ply", compressed_ply_bytes(splats, ranges))[0]
    assert np.abs(found.sh_coeffs - splats.sh_coeffs).max() <= 1 / 64 + 1e-6
    assert_alike(replace(found, sh_coeffs=splats.sh_coeffs), splats, 2e-3)
    assert files.holds_splats(folder / "a.compressed.ply")


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("degree", range(4))
def test_sog_is_read_to_within_its_steps_bundled_or_not(tmp_path, version, degree):
    parts = sog_files(splats := random_splats(300, degree), version)
    found = read(tmp_path, "a.sog", zipped(parts))[0]
    assert np.abs(found.means - splats.means).max() < 1e-4
    assert_alike(found, splats, 0.008)
    assert_alike(read(tmp_path, "b.SOG", zipped(parts, "scan/"))[0], found)
    for name, content in parts.items():
        (tmp_path / name).write_bytes(content)
    assert_alike(read(tmp_path, "meta.json", parts["meta.json"])[0], found)
    assert files.holds_splats(tmp_path / "meta.json")


def test_gltf_nodes_move_turn_and_repeat_their_splats(folder):
    splats, turn = random_splats(5, 3), Rotation.from_rotvec([0.3, -1, 0.5])
    child = np.array([[0, -1, 0, 1], [1, 0, 0, 2], [0, 0, 1, 3], [0, 0, 0, 1.0]])
    nodes = [
        {"children": [1, 2, 4], "rotation": turn.as_quat().tolist(), "scale": [2, 2, 2], "translation": [5, 0, 0]},
        {"mesh": 0, "matrix": child.T.ravel().tolist()},
        {"mesh": 0, "scale": [1, 3, 0.5]},
        {"mesh": 0},  # which is in no scene
        {"mesh": 0, "extensions": {"KHR_node_visibility": {"visible": False}}},
    ]
    found, _, notes = read(folder, "a.glb", glb_bytes(gltf_attributes(splats), nodes=nodes))
    assert (len(found), notes) == (10, [])
    for some, matrix in ((found[:5], child), (found[5:], np.diag([1, 3, 0.5, 1]))):
        linear, shift = np.split(2 * turn.as_matrix() @ matrix[:3], [3], 1)
        assert np.allclose(some.means, splats.means @ linear.T + shift.T + (5, 0, 0), atol=1e-5)
        expected = linear @ covariances(splats.scales, splats.rotations) @ linear.T
        assert np.allclose(covariances(some.scales, some.rotations), expected, atol=1e-5)
    for direction in np.eye(3):
        turned = turn.apply(child[:3, :3] @ direction)
        assert np.allclose(colours(found.sh_coeffs[:5], turned), colours(splats.sh_coeffs, direction), atol=1e-5)


def test_quantised_gltf_is_scaled_back_by_its_node(folder):
    attributes = ATTRIBUTES | {
        "POSITION": (SOME.means * 10_000).round().astype("i2"),
        f"{KHR}:SCALE": (SOME.scales * 10_000).round().astype("u2"),
        f"{KHR}:ROTATION": (ATTRIBUTES[f"{KHR}:ROTATION"] * 127).round().astype("i1"),
        f"{KHR}:OPACITY": (SOME.opacities[:, None] * 255).round().astype("u1"),
    }
    found = read(folder, "a.glb", glb_bytes(attributes, nodes=[{"mesh": 0, "scale": [1e-4] * 3}]))[0]
    assert_alike(found, SOME, 3e-3)


def test_linear_gltf_colours_become_srgb(folder):
    grey = np.zeros((20, 4, 3))
    grey[:, 0], grey[:, 2] = (0.2140 - 0.5) * 2 * np.pi**0.5, 0.02
    content = glb_bytes(gltf_attributes(replace(SOME, sh_coeffs=grey)), {"colorSpace": "lin_rec709_display"})
    found = read(folder, "a.glb", content)[0]
    assert np.allclose(colours(found.sh_coeffs, (1, 0, 0)), 0.5, atol=1e-3)
    expected = 1.055 * colours(grey, (0, 0, 1)) ** (1 / 2.4) - 0.055
    assert np.allclose(colours(found.sh_coeffs, (0, 0, 1)), expected, atol=1e-3)


def test_a_far_gltf_node_keeps_its_splats_shape(folder):
    place = [4.2e6 + 0.3, 1.7e5, -4.78e6]
    found, origin, _ = read(folder, "a.glb", glb_bytes(ATTRIBUTES, nodes=[{"mesh": 0, "translation": place}]))
    assert np.abs(found.means + (origin - place) - SOME.means).max() < 1e-6


def test_only_a_gltf_with_splats_in_its_scene_holds_them(folder):
    both = glb_bytes(ATTRIBUTES, nodes=[{"mesh": 0, "children": [1]}, {"mesh": 1}])
    assert read(folder, "a.glb", both)[2] == ["a.glb also holds meshes, which were left out."]
    cases = [("a.glb", both, True), ("a.glb", glb_bytes(ATTRIBUTES, nodes=[{"mesh": 1}]), False)]
    cases += [("a.glb", both[:99], False), ("a.json", b'{"format": 1}', False), ("a.obj", b"", False)]
    for name, content, holds in cases:
        (folder / name).write_bytes(content)
        assert files.holds_splats(folder / name) == holds


def without(entries, name):
    return {key: value for key, value in entries.items() if key != name}


BAD = {
    "holds 19 of the 20 splats": ("a.ply", compressed_ply_bytes(SOME)[:-1]),
    "not as many as its splats need": ("a.ply", compressed_ply_bytes(SOME).replace(b"sh 20", b"sh 19")),
    "no SOG file": ("a.sog", zipped(SOG)[:-30]),
    "lacks its file meta.json": ("a.sog", zipped(without(SOG, "meta.json"))),
    "lacks its file q.webp": ("a.sog", zipped(without(SOG, "q.webp"))),
    "SOG version 3": ("a.sog", with_meta(version=3)),
    "holds 24 of the 25 splats": ("a.sog", with_meta(count=25)),
    "claims 1,000,000,000 splats, and the limit": ("a.sog", with_meta(count=10**9)),
    "has a damaged meta.json": ("a.sog", with_meta(scales=None)),
    "is not the meta.json of splats": ("recipe.json", b'{"format": 1}'),
    "is a mesh, not Gaussian splats": ("a.glb", glb_bytes(ATTRIBUTES, nodes=[{"mesh": 1}])),
    "do not form a tree": ("a.glb", glb_bytes(ATTRIBUTES, nodes=[{"mesh": 0, "children": [0]}])),
    "lacks the attribute .*:OPACITY": ("a.glb", glb_bytes(without(ATTRIBUTES, f"{KHR}:OPACITY"))),
    "lacks the attribute .*1_COEF_1": ("a.glb", glb_bytes(without(ATTRIBUTES, f"{KHR}:SH_DEGREE_1_COEF_1"))),
    "SCALE has the shape": ("a.glb", glb_bytes(ATTRIBUTES | {f"{KHR}:SCALE": SOME.scales[:5]})),
    "compressed with .*spz_2": ("a.glb", glb_bytes(ATTRIBUTES, {"extensions": {f"{KHR}_compression_spz_2": {}}})),
    "the kernel 'triangle'": ("a.glb", glb_bytes(ATTRIBUTES, {"kernel": "triangle"})),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_named_for_what_it_is(folder, cause):
    with pytest.raises(GessoError, match=cause):
        read(folder, *BAD[cause])


@pytest.mark.parametrize("name", ["a.ply", "a.glb", "a.sog", "meta.sog"])
@given(changes=st.lists(st.tuples(st.floats(0, 1), st.sampled_from(b'-019e.,"[]{}\0\xff')), max_size=3))
def test_any_damage_gives_sound_splats_or_an_error_of_ours(folder, name, changes):
    whole = {"a.ply": compressed_ply_bytes(SOME), "a.glb": glb_bytes(ATTRIBUTES), "a.sog": zipped(SOG)}
    content = bytearray(whole.get(name) or sog_files(SOME, 1)["meta.json"])
    for place, byte in changes:
        content[int(place * (len(content) - 1))] = byte
    try:
        splats = read(folder, name, content if name in whole else zipped(SOG | {"meta.json": bytes(content)}))[0]
    except GessoError as error:
        assert name in error.cause or error.cause.startswith("The file claims")
    else:
        assert splats.finite_mask().all()


@pytest.mark.parametrize("name", ["a.sog", "a.glb", "a.gltf", "meta.json", "a.compressed.ply"])
def test_they_are_not_written(tmp_path, name):
    with pytest.raises(GessoError, match="that Gesso can write, though it reads"):
        files.write(SOME, tmp_path / name)
    assert not [*tmp_path.iterdir()]
