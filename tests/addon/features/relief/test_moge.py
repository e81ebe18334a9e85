"""The real backend, on a small random MoGe-2 that it downloads."""

import pytest

from gesso import cli
from gesso.jobs import scheduler
from gesso_backend.core.registry import catalogue
from tests.support import ROOT, files, random_moge
from tests.support.servers import Hub, Storage


@pytest.mark.slow
def test_it_runs_from_the_download_to_a_glb(home, tmp_path, monkeypatch, capfd):
    source, file = catalogue.model("moge2").parts["base"], random_moge.install()
    published = {f"/{source.repository}/resolve/{source.revision}/{source.files[0]}": file.read_bytes()}
    file.unlink()
    words = ["relief", str(ROOT / "docs/images/panel.jpg"), "--triangles=5000", "--resolution-level=0"]
    scheduler.shut_down()
    for name in ("GESSO_PYTHON", "HF_HUB_OFFLINE", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
    try:
        with Storage(published) as storage, Hub(storage) as hub:
            monkeypatch.setenv("HF_ENDPOINT", hub.url)
            assert cli.main(["models", "get", "moge2", "--yes"]) == 0
        for kind in ("scene", "plaque"):
            assert cli.main([*words, "--kind", kind, "-o", str(tmp_path / "out.glb")]) == 0
            assert "(model moge2, seed 0)" in capfd.readouterr().out
            (obj,) = files.read(tmp_path / "out.glb")
            assert 1000 < len(obj.data.polygons) <= 5000
    finally:
        scheduler.shut_down()
