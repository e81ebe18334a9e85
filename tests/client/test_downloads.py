"""`gesso models get`, with the real hub client in a real process, against a hub that misbehaves."""

import errno
import hashlib
import io
import itertools
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from gesso.client import library
from gesso.client.task import Task
from gesso_backend.core import paths
from gesso_backend.core.errors import GessoError
from gesso_backend.core.messages import DownloadRequest
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.runtime import downloads
from gesso_backend.runtime.hub import Remote
from tests.support import own_models, random_models
from tests.support.servers import Hub, Storage
from tests.support.waiting import until

TOKEN = "hf_averysecrettoken"


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """Small models under the real names, by their paths on the hub."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GESSO_HOME", str(tmp_path_factory.mktemp("published")))
        random_models.install_small("sd15")
        random_models.install_small("sdxl")
        lightning = catalogue.model("sdxl-fast").parts["lora"]
        own_models.save_lora("sdxl", lightning.own_folder / lightning.files[0])
        return {
            f"/{source.repository}/resolve/{source.revision}/{name}": (source.own_folder / name).read_bytes()
            for model in ("sd15", "sdxl-fast")
            for source in catalogue.model(model).sources
            for name in source.files
        }


@pytest.fixture
def hub(published, home, monkeypatch):
    with Storage(published) as storage, Hub(storage) as hub:
        for name in ("HF_HUB_OFFLINE", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy", "NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "60")
        yield hub


def status(name):
    return next(entry.status for entry in library.entries() if entry.name == name)


def on_hub(source, name):
    return f"/{source.repository}/resolve/{source.revision}/{name}"


def arrived_whole(hub, model="sd15"):
    files = [(source, name) for source in catalogue.model(model).sources for name in source.files]
    return all((each.own_folder / name).read_bytes() == hub.storage.files[on_hub(each, name)] for each, name in files)


def weight_bytes(hub, model="sd15"):
    sources = catalogue.model(model).sources
    return sum(len(hub.storage.files[on_hub(s, name)]) for s in sources for name in s.files if "safetensors" in name)


@pytest.mark.parametrize("name", ["sd15", "sdxl-fast"])
def test_get_then_texture_works_and_the_token_stays_with_the_hub(hub, command, home, tmp_path, name):
    assert command("models", "get", name, "--yes")[0] == 0
    assert arrived_whole(hub, name)
    assert {headers["Authorization"] for *_, headers in hub.seen} == {f"Bearer {TOKEN}"}
    assert {headers["Authorization"] for *_, headers in hub.storage.seen} == {None}

    hub.seen.clear()
    (tmp_path / "in.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 0 1\nvt 0 0\nvt 1 0\nvt 0 1\nf 1/1 2/2 3/3\n")
    options = ["-p", "moss", "-o", "out.glb", "--model", name, "--size=64", "--views=1", "--steps=1", "--no-refine"]
    subprocess.run([sys.executable, "-m", "gesso.cli", "texture", "in.obj", *options], cwd=tmp_path, check=True)
    assert b"\x89PNG" in (tmp_path / "out.glb").read_bytes()
    assert not hub.seen, "painting is offline"


def test_the_licence_and_size_come_first_and_nothing_is_fetched_without_a_yes(hub, command, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(""))
    code, said = command("models", "get", "sdxl")
    assert (code, hub.seen) == (1, [])
    assert all(words in said for words in ("9.6 GB to download", "fits, more slowly", "OpenRAIL++-M", "--yes"))


@pytest.mark.parametrize(("faults", "extra"), [(["drop"], False), (["drop", "no ranges"], True)])
def test_a_connection_that_drops_at_40_percent_is_resumed(hub, command, faults, extra):
    hub.storage.faults = iter(faults)
    assert command("models", "get", "sd15", "-y")[0] == 0
    assert arrived_whole(hub)
    assert (hub.storage.sent > weight_bytes(hub)) == extra


def test_a_stall_times_out_is_never_ready_and_resumes_in_another_process(hub, command, monkeypatch):
    hub.storage.faults = itertools.repeat("stall")
    with monkeypatch.context() as patch:
        patch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "1")
        assert "The download stalled" in command("models", "get", "sd15", "-y")[1]
    assert status("sd15") == "partly downloaded"
    hub.storage.faults = iter(())
    command("models", "get", "sd15", "-y")
    assert (status("sd15"), arrived_whole(hub), hub.storage.sent) == ("ready", True, weight_bytes(hub))


@pytest.mark.parametrize(
    ("answer", "words"),
    [(401, "refuses stable-diffusion-v1-5/.* set HF_TOKEN"), (404, "has no scheduler/"), (429, "too many requests")],
)
def test_a_refusal_gets_a_plain_message(hub, home, answer, words):
    hub.statuses = itertools.repeat(answer)
    with pytest.raises(GessoError, match=words) as raised:
        Task(library.download("sd15")).result()
    assert (raised.value.code, status("sd15")) == ("network", "not downloaded")
    assert TOKEN not in f"{raised.value} {[log.read_text() for log in home.glob('logs/*')]}"


def test_a_passing_429_or_503_is_waited_out(hub, command):
    hub.statuses = iter([429, None, 503])
    assert command("models", "get", "sd15", "-y")[0] == 0


def test_wrong_bytes_are_refused_and_discarded(hub, command):
    hub.storage.faults = iter(["wrong bytes"])
    code, said = command("models", "get", "sd15", "-y")
    assert (code, status("sd15")) == (1, "partly downloaded")
    assert (
        "text_encoder/model.fp16.safetensors of stable-diffusion-v1-5/stable-diffusion-v1-5 failed its checksum" in said
    )
    assert command("models", "get", "sd15", "-y")[0] == 0
    assert arrived_whole(hub)


def test_a_cancelled_download_goes_on_where_it_stopped_and_a_second_waits_its_turn(hub, home):
    hub.storage.faults = iter(["stall"])
    first, second = Task(library.download("sd15")), Task(library.download("sd15"))
    until(lambda: not first.done and hub.storage.sent and any(p.stat().st_size for p in home.glob("**/*tensors*.part")))
    until(lambda: not second.done and second.status.stage == "Waiting for another download")
    first.cancel()
    assert second.result().text == "Stable Diffusion 1.5 is ready."
    assert (arrived_whole(hub), hub.storage.sent) == (True, weight_bytes(hub))


def test_the_hubs_cache_is_reused_where_its_bytes_are_right(hub, command, monkeypatch, tmp_path):
    monkeypatch.delenv("HF_HUB_CACHE")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    base = catalogue.model("sd15").parts["base"]
    snapshot = tmp_path / f"hf/hub/models--{base.repository.replace('/', '--')}/snapshots/another-revision"
    good, bad = "unet/diffusion_pytorch_model.fp16.safetensors", "text_encoder/model.fp16.safetensors"
    for name in (good, bad):
        data = hub.storage.files[on_hub(base, name)]
        (snapshot / name).parent.mkdir(parents=True)
        (snapshot / name).write_bytes(data if name == good else data[:-4] + b"oops")
    command("models", "get", "sd15", "-y")
    assert arrived_whole(hub)
    assert hub.storage.sent == weight_bytes(hub) - (snapshot / good).stat().st_size
    command("models", "remove", "sd15")
    assert (snapshot / good).exists()


def test_a_mirror_that_redirects_upstream_keeps_its_token(hub, command):
    with Hub(hub.storage) as hub.upstream:
        assert command("models", "get", "sd15", "-y")[0] == 0
        assert {headers["Authorization"] for *_, headers in hub.upstream.seen} == {None}


def test_a_proxy_of_an_unknown_kind_is_named_without_its_password(hub, command, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", hub.url.replace("http://", "socks://me:hush@"))
    said = command("models", "get", "sd15", "-y")[1]
    assert ("is of an unknown kind" in said, "hush" in said) == (True, False)


def test_a_cache_on_another_disk_is_copied(home, monkeypatch):
    def across_disks(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    (source,) = catalogue.model("dinov2-small").sources
    (snapshot := paths.hub_cache() / "models--facebook--dinov2-small/snapshots/any").mkdir(parents=True)
    (snapshot / "config.json").write_bytes(b"{}")
    monkeypatch.setattr(Path, "hardlink_to", across_disks)
    remote = Remote(source, "config.json", 2, hashlib.sha256(b"{}").hexdigest())
    monkeypatch.setattr(downloads.hub, "describe", lambda *_: remote)
    monkeypatch.setattr(type(source), "missing_from", lambda *_: ["config.json"])
    downloads.run(DownloadRequest(["dinov2-small"]), Reporter())
    assert (source.own_folder / "config.json").read_bytes() == b"{}"


def test_a_proxy_is_honoured(hub, command, monkeypatch):
    with Storage({}) as bypassed:
        monkeypatch.setenv("HF_ENDPOINT", bypassed.url)
        monkeypatch.setenv("HTTP_PROXY", hub.url)
        monkeypatch.setenv("NO_PROXY", hub.storage.url)
        assert command("models", "get", "sd15", "-y")[0] == 0
        assert not bypassed.seen


def test_a_full_disk_is_noticed_before_any_byte(home, monkeypatch):
    monkeypatch.setattr(downloads.hub, "describe", lambda source, name, _: Remote(source, name, 10**9, "0" * 64))
    monkeypatch.setattr(downloads.hub, "fetch_range", lambda *_: pytest.fail("it began to download"))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**9))
    with pytest.raises(GessoError, match=r"needs 3\.2 GB, and the disk of .* has 1\.0 GB free"):
        downloads.run(DownloadRequest(["dinov2-small"]), Reporter())


def test_remove_spares_what_others_need_and_what_the_user_put_there(hub, command, home):
    command("models", "get", "sdxl-fast", "-y")
    assert "SDXL Lightning needs the files of Stable Diffusion XL" in command("models", "remove", "sdxl")[1]
    assert "were kept" in command("models", "remove", "sdxl-fast")[1]
    assert (status("sdxl"), status("sdxl-fast")) == ("ready", "not downloaded")

    base = catalogue.model("sdxl").parts["base"].own_folder
    (base / "notes.txt").write_text("mine")
    (base / "unet/config.json").write_text('{"mine": true}')
    assert command("models", "remove", "sdxl")[0] == 0
    assert {path.name for path in (home / "models").rglob("*") if path.is_file()} == {"notes.txt", "config.json"}


def test_a_folder_copied_by_hand_is_ready_offline_and_never_deleted(hub, command):
    random_models.install_small("sd15")
    assert (command("models", "get", "sd15")[0], status("sd15"), hub.seen) == (0, "ready", [])
    assert "deletes none" in command("models", "remove", "sd15")[1]

    (weights,) = paths.home().glob("models/*/unet/*.safetensors")
    weights.write_bytes(half := weights.read_bytes()[:50_000])
    assert status("sd15") == "not downloaded"
    assert "is incomplete, and Gesso did not download it" in command("models", "get", "sd15", "-y")[1]
    assert weights.read_bytes() == half


@pytest.mark.slow
def test_the_real_hub_serves_dinov2(command):
    assert command("models", "get", "dinov2-small", "--yes")[0] == 0
    assert catalogue.model("dinov2-small").credits()[0]["revision"].startswith("ed25f3a")
