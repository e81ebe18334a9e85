import os
import shutil
import subprocess

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree

import gesso
from benchmarks import assets
from benchmarks import splats as measured
from gesso.scene.splats import data
from gesso_backend.core.progress import Reporter
from gesso_backend.core.splats import files
from gesso_backend.features.mesh import from_splats
from gesso_backend.features.mesh.spec import MeshOptions, SplatsToMeshRequest
from gesso_backend.runtime.model_cache import ModelCache
from tests.quality.cases import on
from tests.support import scenes
from tests.support.generated_shapes import is_closed
from tests.support.made_assets import splats as made_splats
from tests.support.splats import assert_alike, read_splats

COUNTS = {
    "reordered.ply": (8000, 2),
    "packed.spz": (30_000, 2),
    "rows.splat": (10_000, 0),
    "trainers.ply": (1000, 3),
    "playbot_sh.ply": (8406, 2),
    "playbot_sh_v3.spz": (31_000, 2),
    "spot_10k.splat": (10_000, 0),
    "train_1000.ply": (1000, 3),
}
# A step of the rotations, which have 10 bits in one and 8 in the other. Readers divide those by 255 or 256.
TOLERANCES = {".ply": 1e-5, ".spz": 5e-4, ".splat": 4e-3}

needs_splat_transform = pytest.mark.skipif(
    "SPLAT_TRANSFORM" not in os.environ, reason="needs PlayCanvas's splat-transform in SPLAT_TRANSFORM"
)


@on(*COUNTS)
def test_each_file_survives_a_round_trip(asset, tmp_path):
    name = asset.name
    result = gesso.import_splats(asset)
    gesso.export_splats(result.objects, tmp_path / name)
    before, after = read_splats(asset)[0], read_splats(tmp_path / name)[0]
    assert (len(after), after.degree) == COUNTS[name]
    assert np.array_equal(after.means, before.means)
    assert_alike(after, before, TOLERANCES[asset.suffix])


def converted(source, target, *actions):
    subprocess.run([os.environ["SPLAT_TRANSFORM"], "-qw", "-g", "cpu", source, *actions, target], check=True)
    return target


def seen(file):
    scenes.reset()
    return measured.in_world(gesso.import_splats(file).objects)


@needs_splat_transform
@pytest.mark.parametrize("name", ["a.compressed.ply", "a.sog", "meta.json", "a.glb"])
@on("trainers.ply", "train_1000.ply")
def test_what_an_independent_writer_packs_is_read_as_it_reads_it(asset, name, tmp_path):
    packed = converted(asset, tmp_path / name)
    if name == "a.glb":  # which it cannot read. It stands a PLY up by a half turn about Z, where we use X
        assert_alike(seen(packed), seen(asset).scale_translate([-1, -1, 1], 0))
    else:
        assert_alike(seen(packed), seen(converted(packed, tmp_path / "plain.ply")))


@needs_splat_transform
@pytest.mark.parametrize("suffix", files.FORMATS)
@on(*COUNTS)
def test_an_independent_reader_agrees(asset, suffix, tmp_path):
    (obj,) = gesso.import_splats(asset).objects
    obj.rotation_euler.z, obj.scale = np.radians(40), (2, 2, 2)
    (ours,) = gesso.export_splats(obj, tmp_path / f"ours{suffix}").files
    assert_alike(seen(converted(ours, tmp_path / "read.ply")), seen(ours), max(TOLERANCES[suffix], 1e-4))
    if suffix == ".ply":  # and it turns them as we do, harmonics too
        theirs = converted(asset, tmp_path / "turned.ply", "-r", "0,40,0", "-s", "2")
        assert_alike(seen(theirs), seen(ours), max(TOLERANCES[asset.suffix], 1e-4))
    if suffix == ".spz":  # which it writes as version 4
        assert_alike(seen(converted(ours, tmp_path / "4.spz")).of_degree(0), seen(ours).of_degree(0), 5e-3)


@pytest.mark.skipif(not data.is_native(), reason="needs Blender 5.3")
@on("calf.glb", "playbot_sh.ply")
def test_our_renderer_matches_blenders_own(asset, is_made, monkeypatch, tmp_path):
    if is_made:  # under the name that the benchmark reads
        (tmp_path / "playbot_sh.ply").write_bytes(made_splats.glossy_ply_of(*assets.load(asset.stem)))
        monkeypatch.setattr(measured, "FOLDER", tmp_path)
    assert measured.against_cycles()[0] >= 25


@on("calf.glb")
def test_splats_on_a_mesh_are_fused_into_its_shape(asset):
    (obj,) = assets.load(asset.stem)
    request = SplatsToMeshRequest(MeshOptions(source=("Splats",)), made_splats.discs_on(obj))
    result = from_splats.run(request, ModelCache(torch.device("cpu")), Reporter())
    fused, original = result.solids[0].positions + result.origin, made_splats.discs_on(obj, 50_000).means
    distances = KDTree(fused).query(original)[0].mean() + KDTree(original).query(fused)[0].mean()
    chamfer = distances / 2 / np.linalg.norm(np.ptp(original, axis=0))
    print(f"Chamfer {chamfer:.2%} of the diagonal")
    assert is_closed(result.solids[0].triangles)
    assert chamfer < 0.01


@pytest.mark.slow
@on("calf.glb", "spot.glb")
def test_splats_on_a_mesh_become_that_mesh(asset, is_made, monkeypatch, tmp_path):
    if is_made:  # under the names that the benchmark reads
        (tmp_path / "spot_10k.splat").write_bytes(made_splats.splat_file_of(*assets.load(asset.stem)))
        shutil.copy(asset, asset.with_stem("spot"))
        monkeypatch.setattr(measured, "FOLDER", tmp_path)
    obj, chamfer = measured.spot_chamfer(triangles=3000, size=128)
    print(f"Chamfer {chamfer:.2%} of the diagonal")
    scenes.assert_game_ready(obj, 3000)
    assert chamfer < 0.01


@pytest.mark.slow
@on("calf.glb", "keg.glb", "spot.glb", "barrel.glb")
def test_a_fit_reaches_30_db_on_new_views(asset):
    decibels = measured.fit_scores(asset.stem)[1][0]
    print(f"{decibels:.1f} dB")
    assert decibels >= 30
