"""The set of models that the library recommends for a device, and its download in one go."""

import io
import shutil
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import save

from gesso.client import library
from gesso_backend.core import paths
from gesso_backend.core.device import Device
from gesso_backend.core.errors import GessoError
from gesso_backend.core.messages import DownloadRequest
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.runtime import downloads
from gesso_backend.runtime.hub import Remote
from gesso_backend.runtime.partial_files import PIECE_BYTES
from tests.client.test_downloads import arrived_whole, hub, on_hub  # noqa: F401 - a fixture

LARGE = ["mv-adapter", "marigold", "trellis2", "trellis-text", "birefnet", "moge2"]
SMALL = ["dinov2-small", "minilm", "birefnet", "moge2"]


@pytest.fixture(scope="module")
def published():
    """Files that only look whole. MoGe's has two pieces."""
    sources = [source for name in LARGE for source in catalogue.model(name).sources]
    files = {on_hub(source, name): save({name: torch.ones(2)}) for source in sources for name in source.files}
    moge = catalogue.model("moge2").parts["base"]
    return files | {on_hub(moge, moge.files[0]): save({"weight": torch.arange(PIECE_BYTES // 8 + 1000)})}


@pytest.mark.parametrize(
    ("device", "names"),
    [
        (Device("cuda", "24 GB", 25.4, 2), LARGE),
        (Device("cuda", "8 GB", 8.2, 2), LARGE),
        (Device("cuda", "6 GB", 6.2, 2), ["sd15", "marigold", "trellis", *SMALL[1:]]),
        (Device("cuda", "6 GB, in single precision", 6.2, 4), ["sd15", "marigold", *SMALL]),
        (Device("cuda", "2 GB", 2.1, 2), SMALL),
        (Device("mps", "16 GB, shared", 11.4, 2), ["sd15", *LARGE[1:]]),
        (Device("cpu", "a processor", 64, 4), SMALL),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_the_set_suits_the_device(home, device, names):
    device.remember()
    assert [entry.name for entry in library.recommended().entries.values()] == names


def test_files_that_two_models_share_count_once(command):
    entries = library.recommended().entries.values()
    shared = catalogue.model("trellis2").parts["decoders"].megabytes
    assert library.recommended().download_megabytes == sum(entry.download_megabytes for entry in entries) - shared
    assert "Recommended for A card, 8 GB: 38.1 GB to download." in command("models", "list")[1]


def test_nothing_of_the_set_is_fetched_until_its_licence_is_accepted(hub, command, monkeypatch):  # noqa: F811
    monkeypatch.setattr("sys.stdin", io.StringIO("\n"))
    code, said = command("models", "get", "recommended")
    assert (code, hub.seen) == (1, [])
    assert said.index("38.1 GB") < said.index("bars military") < said.index("Accept the licence and download?")


def test_one_command_fetches_each_file_of_the_set_once(hub, command):  # noqa: F811
    code, said = command("models", "get", "recommended", "--yes")
    assert (code, "bars military" in said, "The recommended set is ready." in said) == (0, True, True)
    assert all(arrived_whole(hub, name) for name in LARGE)
    assert hub.storage.sent == sum(len(data) for path, data in hub.storage.files.items() if "safetensors" in path)
    assert sum(bool(headers["Range"]) for *_, headers in hub.storage.seen) == 2
    assert {headers["Authorization"] for *_, headers in hub.storage.seen} == {None}
    assert not list(paths.home().rglob("*.part"))
    hub.seen.clear()
    assert (command("models", "get", "recommended"), hub.seen) == ((0, "The recommended set is ready.\n"), [])


def test_the_disk_must_hold_the_whole_set_before_any_of_it_comes(home, monkeypatch):
    monkeypatch.setattr(downloads.hub, "describe", lambda source, name, _: Remote(source, name, 10**9, "0" * 64))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2 * 10**9))
    monkeypatch.setattr(downloads.hub, "fetch_range", lambda *_: pytest.fail("it began to download"))
    with pytest.raises(GessoError, match=r"needs 2\.2 GB"):
        downloads.run(DownloadRequest(["moge2", "birefnet"]), Reporter())


@pytest.mark.slow
def test_a_device_that_is_not_known_yet_is_met_first(home, command):
    (home / "device.json").unlink()
    with pytest.raises(GessoError, match="has not seen this machine's GPU"):
        library.recommended()
    assert "Meshes from prompts: " in command("models", "list")[1]
