"""Getting TRELLIS.2, whose picture encoder has a licence to accept, or may be the user's own file."""

import io
import json
import math
import subprocess
import sys

import pytest

from gesso.client import library
from gesso.client.task import Task
from gesso_backend.core import gltf
from gesso_backend.core.errors import GessoError
from gesso_backend.core.registry import catalogue, user_models
from gesso_backend.models.trellis import user_files
from gesso_backend.runtime.model_cache import ModelCache
from tests.client.test_downloads import arrived_whole, hub, on_hub  # noqa: F401 - a fixture
from tests.support import random_trellis2
from tests.support.generated_shapes import two_tone_disc


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GESSO_HOME", str(tmp_path_factory.mktemp("published")))
        random_trellis2.install_small()
        sources = catalogue.model("trellis2").sources
        return {on_hub(each, name): (each.own_folder / name).read_bytes() for each in sources for name in each.files}


def test_nothing_is_fetched_until_the_licence_is_accepted(hub, command, monkeypatch):  # noqa: F811
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    code, said = command("models", "get", "trellis2")
    assert code == 1
    assert said.index("bars military") < said.index("Accept the licence and download?")
    with pytest.raises(GessoError, match=r"bars military.*accept_licence=True"):
        Task(library.download("trellis2")).result()
    assert not hub.seen


@pytest.mark.slow
def test_from_the_download_to_a_glb_with_a_pbr_material(hub, command, tmp_path):  # noqa: F811
    assert command("models", "get", "trellis2", "--yes")[0] == 0
    assert arrived_whole(hub, "trellis2")
    two_tone_disc().save(tmp_path / "in.png")
    options = ["--model=trellis2", "--resolution=1024", "--size=128", "--triangles=2000", "--retries=0", "--steps=2"]
    words = [sys.executable, "-m", "gesso.cli", "mesh", "--image", "in.png", "-o", "out.glb", *options]
    subprocess.run(words, cwd=tmp_path, check=True)
    (material,) = gltf.Document.read(tmp_path / "out.glb").json["materials"]
    assert {"baseColorTexture", "metallicRoughnessTexture"} <= material["pbrMetallicRoughness"].keys()
    assert (material["alphaMode"], material["doubleSided"]) == ("BLEND", True)


def save_header(path, shapes):
    """A safetensors file of zeros, which takes no room where the disk allows holes."""
    header, end = {}, 0
    for name, shape in shapes.items():
        header[name] = {"dtype": "U8", "shape": shape, "data_offsets": [end, end := end + math.prod(shape)]}
    text = json.dumps(header).encode()
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.truncate(8 + len(text) + end)


def test_metas_own_file_takes_the_place_of_the_download(command, tmp_path):
    shapes = {"embeddings.register_tokens": [1, 4, 1024], "layer.23.mlp.up_proj.weight": [4096, 1024]}
    save_header(bundle := tmp_path / "bundle.safetensors", shapes | {"naf.weight": [1]})
    assert command("models", "add", bundle)[0] == 1
    save_header(file := tmp_path / "model.safetensors", shapes)
    code, said = command("models", "add", file)
    assert (code, said.strip().endswith('Added 1 picture encoder as "dinov3".')) == (0, True)
    assert "Comfy-Org/TRELLIS.2" not in [source.repository for source in catalogue.model("trellis2").sources]
    assert library.terms("trellis2") == []

    random_trellis2.save_dinov3(file)  # one that can run
    with pytest.raises(GessoError, match="not DINOv3 ViT-L/16"):
        user_files.recognise(file)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(user_files, "of_kind", lambda _: {})
        random_trellis2.install_small()
        (download := catalogue.model("trellis2").parts["pictures"]).own_folder.joinpath(download.files[0]).unlink()
    assert random_trellis2.values_at_each_resolution(ModelCache().get(catalogue.model("trellis2"))).std() > 0.01

    user_models.forget(["dinov3"])
    assert library.terms("trellis2")
