"""Set Up with the real uv, against an index of tiny packages. test_packaging.py runs it with real ones."""

import platform
import shutil
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
from numpy.random import mtrand

from gesso.client.setup import builds, environment, hardware, installing, nvml, system
from gesso.client.setup.environment import Environment
from gesso.client.setup.hardware import GraphicsCard
from gesso.client.task import Task
from gesso_backend.core import paths
from gesso_backend.core.device import Device
from gesso_backend.core.errors import GessoError
from gesso_backend.core.messages import ProbeResult
from tests.support.servers import Index
from tests.support.waiting import until

BUILD = "metal" if sys.platform == "darwin" else "default"


def nvidia(generation, driver):
    return GraphicsCard("nvidia", "The card", generation, driver)


@pytest.fixture
def lock(tmp_path, monkeypatch):
    (path := tmp_path / "lock.txt").write_text("# made by hand\nbrush-kit==1.0\npalette==1.0 ; python_version > '3'\n")
    for module in (environment, installing):
        monkeypatch.setattr(module, "lock_file", lambda: path)
    return path


@pytest.fixture
def index(lock, tmp_path, monkeypatch):
    def probe(request, launch, quietly):
        subprocess.run([launch.python, "-c", "import torch, driver, brush_kit, palette"], check=True)
        yield
        return ProbeResult(Device("cpu", "A processor", 16, 4), {})

    monkeypatch.setenv("GESSO_HOME", str(tmp_path / "Zoé's data"))
    monkeypatch.setattr(installing, "run_alone", probe)
    with Index() as index:
        index.publish("torch", builds.TORCH.partition("==")[2], needs=["palette", "driver"])
        for name in ("brush_kit", "palette", "driver"):
            index.publish(name, "1.0")
            index.publish(name, "2.0")
        monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        yield index


def set_up(build=builds.AUTO):
    return Task(installing.set_up(installing.plan(build)))


def version(package):
    command = [Environment().python, "-c", f"import {package}; print({package}.VERSION)"]
    return subprocess.check_output(command, text=True).strip()


def installed(name):
    return next(Environment().venv.glob(f"**/site-packages/{name}"))


def test_it_installs_the_locked_versions_and_remove_keeps_the_models(index):
    assert Environment().problem().button == "Set Up"
    assert set_up(BUILD).result().text == "The backend is ready, on A processor, 16 GB."
    assert (Environment().problem(), version("brush_kit"), version("palette")) == (None, "1.0", "1.0")
    assert not Environment().cache.exists()
    (paths.home() / "models").mkdir()
    Task(installing.remove()).result()
    assert {path.name for path in paths.home().iterdir()} == {"models", "logs"}


def test_cancel_then_resume_does_not_fetch_torch_again(index):
    index.held, task = "brush_kit", set_up(BUILD)
    until(lambda: not task.done and index.asked_for("brush_kit"))
    task.cancel()
    assert Environment().problem().button == "Resume"
    index.held, index.seen = None, []
    set_up().result()
    assert (Environment().problem(), index.asked_for("torch")) == (None, False)


def test_an_upgrade_updates_the_libraries_without_torch(index, lock):
    set_up(BUILD).result()
    lock.write_text("brush-kit==2.0\npalette==1.0\n")
    assert Environment().problem().button == "Update"
    index.seen.clear()
    set_up().result()
    assert (Environment().problem(), version("brush_kit"), index.asked_for("torch")) == (None, "2.0", False)


@pytest.mark.parametrize("package", ["brush_kit", "driver", "torch"])
def test_a_deleted_package_is_named_and_restored(index, package):
    set_up(BUILD).result()
    shutil.rmtree(installed(package))
    assert str(Environment().problem()).startswith(f"The backend lacks the package {package}. Click Repair")
    assert f"Restored {package}." in set_up().result().notes
    assert Environment().problem() is None


def test_repair_finds_an_emptied_file_and_a_python_that_has_moved(index):
    set_up(BUILD).result()
    installed("palette/__init__.py").write_text("")
    Environment().save(replace(Environment().state(), python="/an/older/blender/python"))
    Environment().python.unlink()
    assert "has moved or gone" in Environment().problem().cause
    index.seen.clear()
    set_up().result()
    assert (version("palette"), Environment().problem(), index.asked_for("torch")) == ("1.0", None, False)


def test_an_unreachable_index_is_told_plainly(index):
    index.__exit__()
    with pytest.raises(GessoError, match=r"A download failed.*resume") as raised:
        set_up(BUILD).result()
    assert (raised.value.code, Environment().problem().button) == ("network", "Resume")


def test_a_full_disk_stops_it_before_any_download(index, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**8))
    with pytest.raises(GessoError, match="has 100 MB free"):
        set_up(BUILD).result()
    assert not index.seen


@pytest.mark.parametrize(("version", "refused"), [("13.7.1", True), ("11.0", True), ("14.0", False), ("26.1", False)])
def test_a_macos_older_than_14_is_named_before_any_download(index, command, monkeypatch, version, refused):
    monkeypatch.setattr(platform, "mac_ver", lambda: (version, ("", "", ""), "arm64"))
    code, said = command("setup", "--yes", "--build", BUILD)
    assert (f"needs macOS 14 or later, and this Mac has {version}" in said, code, not index.seen) == (refused,) * 3


def test_windows_without_the_visual_cpp_runtime_is_named_before_any_download(index, monkeypatch):
    monkeypatch.setattr(system, "sys", SimpleNamespace(platform="win32", executable=sys.executable))
    monkeypatch.setattr(system, "VISUAL_CPP_LIBRARIES", [present := mtrand.__file__, "absent140.dll"])
    with pytest.raises(GessoError, match=r"Visual C\+\+ Redistributable.*vc_redist"):
        set_up(BUILD).result()
    assert not index.seen
    monkeypatch.setattr(system, "VISUAL_CPP_LIBRARIES", [present])
    assert set_up(BUILD).result().text.startswith("The backend is ready")


@pytest.mark.skipif(sys.platform == "darwin", reason="a Mac has one build")
class TestTheCard:
    def test_an_unsupported_one_is_named_before_any_download(self, index, command, monkeypatch):
        monkeypatch.setattr(hardware, "cards", lambda: [GraphicsCard("nvidia", "GeForce GTX 780", 35, 470)])
        code, said = command("setup", "--yes")
        assert (code, index.seen) == (1, [])
        assert "GeForce GTX 780 is too old for PyTorch" in said

    def test_the_build_picks_the_index_and_a_gpu_that_torch_cannot_see_is_told(self, index, monkeypatch):
        run, asked = installing.Uv.run, []

        def on_our_index(uv, *arguments):
            asked.extend(arguments)
            return run(uv, *(each for each in arguments if each not in ("--torch-backend", "cu126")))

        monkeypatch.setattr(hardware, "cards", lambda: [nvidia(61, 580)])
        monkeypatch.setattr(installing.Uv, "run", on_our_index)
        assert "found no such GPU" in set_up().result().notes[0]
        assert asked[asked.index("--torch-backend") + 1] == "cu126"


@pytest.mark.parametrize(
    ("system_name", "cards", "build", "warning"),
    [
        ("linux", [], "cpu", ""),
        ("darwin", [], "metal", ""),
        ("win32", [nvidia(89, 591)], "cuda", ""),
        ("win32", [nvidia(86, 560)], "cuda12", ""),
        ("linux", [nvidia(61, 580)], "cuda12", ""),
        ("win32", [nvidia(120, 572)], "cpu", "needs 580 or later"),
        ("linux", [nvidia(0, 0)], "cpu", "no working NVIDIA driver"),
        ("linux", [GraphicsCard("amd", "", 100306), GraphicsCard("amd", "", 110000)], "rocm", ""),
        ("linux", [GraphicsCard("amd", "", 80003)], "cpu", "ROCm"),
        ("win32", [GraphicsCard("amd", "")], "cpu", "for Linux only"),
        ("win32", [GraphicsCard("intel", ""), nvidia(89, 591)], "cuda", ""),
        ("win32", [GraphicsCard("intel", "")], "xpu", ""),
    ],
)
def test_the_build_suits_the_card(monkeypatch, system_name, cards, build, warning):
    monkeypatch.setattr(builds, "sys", SimpleNamespace(platform=system_name))
    choice = builds.choose(builds.AUTO, cards)
    assert (choice.build.name, warning in choice.warning, bool(choice.warning)) == (build, True, bool(warning))


@pytest.mark.skipif(sys.platform != "linux", reason="reads sysfs")
def test_cards_are_read_from_the_driver_and_the_kernel(tmp_path, monkeypatch):
    files = {
        "nvidia-smi": "#!/bin/sh\necho 'NVIDIA GeForce RTX 4070, 8.9, 580.95.05, 12288'",
        "kfd/kfd/topology/nodes/0/properties": "gfx_target_version 0",
        "kfd/kfd/topology/nodes/1/properties": "simd_count 192\ngfx_target_version 110000\n",
    }
    for number, ids in enumerate([("0x10de", "0x2786"), ("0x8086", "0xe20b"), ("0x8086", "0x4680")]):
        files |= {f"drm/card{number}/device/vendor": ids[0], f"drm/card{number}/device/device": ids[1]}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(hardware, "SYSFS", tmp_path)
    found = [(card.vendor, card.generation, card.driver) for card in hardware.cards()]
    assert found == [("nvidia", 89, 580), ("amd", 110000, 0), ("intel", 0, 0)]


NVML = """
#include <string.h>
static int cards[2];
int nvmlInit_v2(void) { return INIT_STATUS; }
int nvmlShutdown(void) { return 0; }
int nvmlSystemGetDriverVersion(char *text, unsigned room) { strncpy(text, "580.95.05", room); return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, int **card) { *card = cards + index; return 0; }
int nvmlDeviceGetName(int *card, char *text, unsigned room) { strcpy(text, card == cards ? "A" : "B"); return 0; }
int nvmlDeviceGetCudaComputeCapability(int *card, int *major, int *minor) { *major = 8; *minor = 9; return 0; }
int nvmlDeviceGetMemoryInfo(int *card, long long *all) { *all = (card == cards ? 8LL : 24LL) << 30; return 0; }
"""


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="builds a library in the driver's place")
@pytest.mark.parametrize(
    ("status", "expected"),
    [(0, [GraphicsCard("nvidia", "A", 89, 580, 8), GraphicsCard("nvidia", "B", 89, 580, 24)]), (9, [])],
)
def test_without_nvidia_smi_as_in_a_flatpak_the_drivers_library_is_asked(tmp_path, monkeypatch, status, expected):
    command = ["cc", "-shared", "-fPIC", f"-DINIT_STATUS={status}", "-xc", "-", "-o", tmp_path / "nvml.so"]
    subprocess.run(command, input=NVML, text=True, check=True)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(hardware, "SYSFS", tmp_path)
    monkeypatch.setattr(nvml, "LIBRARY", str(tmp_path / "nvml.so"))
    assert hardware.cards() == expected
