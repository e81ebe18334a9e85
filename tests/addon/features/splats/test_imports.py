"""Importing compact files, flat splats and georeferenced ones."""

from dataclasses import replace

import bpy
import numpy as np
import pytest

import gesso
from benchmarks.cameras import as_cycles_sees
from gesso import GessoError
from gesso.cli import main
from gesso.scene.splats import data, objects
from gesso_backend.core.splats import files
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.splats.gaussians import Gaussians
from gesso_backend.rendering.splats.renderer import render
from tests.support.scenes import state
from tests.support.splat_formats import compressed_ply_bytes, glb_bytes, gltf_attributes, sog_files, zipped
from tests.support.splats import assert_alike, ball_of_splats, ply_bytes, ply_columns, random_splats, read_splats

EARTH = np.array([4_200_000.3, 170_000.1, 4_780_000.7])
SOME = random_splats(300, 2)


def in_world(holders):
    return objects.gathered(objects.among(holders), np.eye(4))


def far_ply(path, splats, place, form="binary_little_endian"):
    columns = ply_columns(splats) | dict(zip("xyz", (splats.means + place).T, strict=True))
    path.write_bytes(ply_bytes(columns, form, "double"))
    return path


def true_means(path):
    (splats, origin), _ = files.read_centred(path)
    return splats.means + origin


@pytest.mark.parametrize("name", ["scan.compressed.ply", "scan.sog", "scan/meta.json", "scan.glb"])
def test_a_compact_file_stands_as_its_plain_ply_does(tmp_path, name):
    splats = replace(SOME, opacities=np.r_[0, SOME.opacities[1:]])  # whose colour no alpha may touch
    contents = {f"scan/{part}": content for part, content in sog_files(splats).items()}
    contents |= {"scan.compressed.ply": compressed_ply_bytes(splats), "scan.sog": zipped(sog_files(splats))}
    contents["scan.glb"] = glb_bytes(gltf_attributes(splats.scale_translate([1, -1, -1], 0)))  # where Y is up
    (tmp_path / "scan").mkdir()
    for file, content in contents.items():
        (tmp_path / file).write_bytes(content)
    (obj,) = gesso.import_splats(tmp_path / name).objects
    assert (obj.name, list(bpy.data.images)) == ("scan", [])
    assert_alike(in_world(obj), splats.transformed(files.upright("-Y")), 1 / 32)  # the coarsest step of any
    assert main(["splats", "--from", str(tmp_path / name), "-o", str(tmp_path / "out.ply")]) == 0
    assert_alike(read_splats(tmp_path / "out.ply")[0], splats, 1 / 32)


def test_a_damaged_picture_in_a_sog_leaves_no_trace(tmp_path):
    (tmp_path / "a.sog").write_bytes(zipped(sog_files(SOME) | {"q.webp": b"RIFF"}))
    before = state()
    with pytest.raises(GessoError, match="pictures is damaged"):
        gesso.import_splats(tmp_path / "a.sog")
    assert state() == before


@pytest.mark.parametrize("thickness", [1e-7, 0])
def test_flat_splats_render_and_stay_flat_through_edits_and_export(tmp_path, thickness):
    ball = ball_of_splats(400)
    with np.errstate(divide="ignore"):
        (tmp_path / "a.ply").write_bytes(ply_bytes(ply_columns(ball) | {"scale_2": np.log(np.full(400, thickness))}))
    (obj,) = gesso.import_splats(tmp_path / "a.ply", up="Z").objects
    camera = Camera(20, 10, 2.6)
    expected = render(Gaussians.from_numpy(data.read(obj), "cpu"), camera, 32)[..., 3]
    assert expected[8:24, 8:24].min() > 0.95
    assert (as_cycles_sees(camera, 32, 16)[..., 3] - expected).abs().mean() < 0.03

    (half,) = gesso.crop_splats(obj, [(-2, -2, 0), (2, 2, 2)]).objects
    gesso.export_splats(half, tmp_path / "b.ply")
    assert np.allclose(read_splats(tmp_path / "b.ply")[0].scales[:, 2], thickness, atol=1e-12)
    for name in ("b.spz", "b.splat"):
        gesso.export_splats(obj, tmp_path / name)
        assert (
            render(Gaussians.from_numpy(read_splats(tmp_path / name)[0], "cpu"), camera, 32)[8:24, 8:24, 3].min() > 0.95
        )
    thin = data.read(gesso.thin_splats(obj, 200).objects[0])
    assert render(Gaussians.from_numpy(thin, "cpu"), camera, 32)[8:24, 8:24, 3].min() > 0.9


def test_an_edited_scale_of_a_flat_splat_is_exported(tmp_path):
    files.write(replace(SOME[:2], scales=[[1, 1, 1e-6]] * 2), tmp_path / "a.ply")
    (obj,) = gesso.import_splats(tmp_path / "a.ply").objects
    obj.data.attributes["scale"].data[1].vector = 1, 2, 3
    obj.data.update_tag()
    assert np.allclose(data.read(obj).scales, [[1, 1, 1e-6], [1, 2, 3]])


@pytest.mark.parametrize(("up", "form"), [("auto", "binary_little_endian"), ("Z", "ascii")])
def test_georeferenced_splats_stand_near_the_origin_and_are_exported_to_their_place(tmp_path, up, form):
    result = gesso.import_splats(far_ply(tmp_path / "a.ply", SOME, EARTH, form), up=up)
    means, turn = in_world(result.objects).means, files.upright("-Y" if up == "auto" else up)[:3, :3]
    assert np.abs(means).max() < 2
    assert np.allclose(means - means[0], (SOME.means - SOME.means[0]) @ turn.T, atol=1e-5)
    assert "(4200000, 170000, 4780001)" in result.notes[0]

    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    upper = gesso.crop_splats(bpy.data.objects["a"], [(-5, -5, 0), (5, 5, 5)]).objects
    assert not gesso.export_splats(upper, tmp_path / "b.ply").notes
    assert np.abs(true_means(tmp_path / "b.ply") - (SOME.means + EARTH)[means[:, 2] >= 0]).max() < 1e-5


@pytest.mark.parametrize("name", ["b.spz", "b.splat"])
def test_a_format_without_doubles_keeps_the_shape_and_names_the_place(tmp_path, name):
    imported = gesso.import_splats(far_ply(tmp_path / "a.ply", SOME.of_degree(0), EARTH)).objects
    (note,) = gesso.export_splats(imported, tmp_path / name, up="-Y").notes
    assert "stands for (4200000, 170000, 4780001)" in note
    assert np.abs(true_means(tmp_path / name) + EARTH.round() - (SOME.means + EARTH)).max() < 1e-3


@pytest.mark.parametrize("first", [EARTH, np.array([9_990.0, 0, 0]), np.array([10_040.0, 0, 0])])
def test_files_of_one_site_line_up_and_another_site_keeps_its_own_place(tmp_path, first):
    step = np.array([35.25 if first[0] < 10_000 else -75.25, 0, 2])
    places = [first, first + step, -EARTH]
    a, b, c = (
        gesso.import_splats(far_ply(tmp_path / f"{name}.ply", SOME, place), up="Z").objects[0]
        for name, place in zip("abc", places, strict=True)
    )
    assert np.allclose(in_world(b).means - in_world(a).means, step, atol=2e-3)
    assert np.abs(in_world(c).means).max() < 2
    gesso.export_splats([a, b], tmp_path / "site.ply")
    assert np.abs(true_means(tmp_path / "site.ply") - np.concatenate([SOME.means + p for p in places[:2]])).max() < 2e-3
    gesso.export_splats([a, c], tmp_path / "both.ply")
    body = (tmp_path / "both.ply").read_bytes().partition(b"end_header\n")[2]
    last = np.frombuffer(body, np.uint8).reshape(600, -1)[300:, :24].copy().view("<f8")
    assert np.abs(last - (SOME.means - EARTH)).max() < 1e-5


def test_an_ordinary_import_beside_a_site_stays_where_its_file_has_it(tmp_path):
    gesso.import_splats(far_ply(tmp_path / "a.ply", SOME, np.array([20_000.0, 0, 0])))
    files.write(SOME, tmp_path / "prop.ply")
    prop = gesso.import_splats(tmp_path / "prop.ply", up="Z")
    assert (np.array_equal(in_world(prop.objects).means, SOME.means), prop.notes) == (True, [])


def test_splats_that_were_moved_far_out_keep_their_shape_in_a_ply(tmp_path):
    files.write(SOME, tmp_path / "a.ply")
    (obj,) = gesso.import_splats(tmp_path / "a.ply", up="Z").objects
    obj.location = 5e6, 0, 0
    gesso.export_splats(obj, tmp_path / "b.ply")
    assert np.abs(true_means(tmp_path / "b.ply") - (5e6, 0, 0) - SOME.means).max() < 1e-5
