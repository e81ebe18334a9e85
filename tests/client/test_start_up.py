"""The variables that the backend starts with, and what is said when it does not start."""

import os
import re
import sys

import psutil
import pytest

from gesso.client.backend import Backend
from gesso.client.process import BackendProcess, Launch
from gesso.programs import environment_for
from gesso_backend.core.messages import Done, Failed, ProbeRequest
from gesso_backend.features.splats.spec import SplatOptions, SplatRequest
from tests.support.jobs import events_of
from tests.support.launcher import write_launcher
from tests.support.splats import random_splats
from tests.support.waiting import until

posix_only = pytest.mark.skipif(os.name == "nt", reason="uses a shell or signals")


def failure_with(tmp_path, package, files):
    """Of a job on a Python in which the package consists of these files."""
    site = tmp_path / "damaged/site-packages"
    (site / package).mkdir(parents=True)
    for name, text in files.items():
        (site / package / name).write_text(text)
    return failure_of(write_launcher(tmp_path / "venv", f"import sys; sys.path.insert(0, {str(site)!r})"))


def failure_of(python):
    backend = Backend(Launch(python))
    try:
        failure = events_of(backend, "grey")[-1]
    finally:
        backend.stop()
    assert failure.code == "backend"
    return failure.cause


ADVICE = "try:\n    import {0}._core\nexcept ImportError:\n    raise ImportError('\\n\\nREAD THIS\\n\\nfrom there')"
DAMAGE = {
    "a lost file, under a page of advice": ({"__init__.py": ADVICE}, "No module named '{0}._core'"),
    "a library that does not load": ({"__init__.py": "raise OSError('WinError 126')"}, "WinError 126"),
    "a file that is cut off": ({"__init__.py": "def half("}, "SyntaxError"),
}


@pytest.mark.parametrize("package", ["numpy", "torch"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_broken_package_is_named_with_its_first_error(home, tmp_path, package, damage):
    files, detail = DAMAGE[damage]
    cause = failure_with(tmp_path, package, {name: text.format(package) for name, text in files.items()})
    assert f"has a broken package, {package} (" in cause
    assert detail.format(package) in cause


def test_a_package_that_another_imports_on_demand_is_named(home, tmp_path):
    cause = failure_with(tmp_path, "tokenizers", {"__init__.py": ADVICE.format("tokenizers")})
    assert "has a broken package, tokenizers (ModuleNotFoundError: No module named 'tokenizers._core')" in cause


def test_a_broken_module_that_only_one_family_imports_is_named(home, tmp_path):
    python = write_launcher(tmp_path / "venv", "import sys; sys.modules['diffusers.pipelines.marigold'] = None")
    with Backend(Launch(python)) as backend:
        assert isinstance(events_of(backend, "grey")[-1], Done)  # which has no need of that family
        _, events = backend.submit(ProbeRequest())
        until(lambda: events and isinstance(events[-1], Done | Failed), backend)
    assert "has a broken package, diffusers (" in events[-1].cause


def test_a_backend_that_was_warmed_up_serves_the_job_and_names_the_first_error_of_its_imports(home, tmp_path):
    (package := tmp_path / "site-packages/tokenizers").mkdir(parents=True)
    (package / "__init__.py").write_text(f"open({str(tmp_path / 'tries')!r}, 'a').write('.'); raise OSError('Win 126')")
    python = write_launcher(tmp_path / "venv", f"import sys; sys.path.insert(0, {str(package.parent)!r})")
    with Backend(Launch(python)) as backend:
        backend.warm_up()
        log = backend.process.log
        assert until((tmp_path / "tries").exists)
        assert not backend.busy
        assert "has a broken package, tokenizers (OSError: Win 126)" in events_of(backend, "grey")[-1].cause
    assert "Win 126" in log.read_text()


def test_a_job_without_models_imports_none_of_their_libraries(home, tmp_path):
    python = write_launcher(tmp_path / "venv", "import sys; sys.modules.update(diffusers=None, transformers=None)")
    with Backend(Launch(python)) as backend:
        _, events = backend.submit(SplatRequest(SplatOptions(source=("Splats",), count=100), random_splats(200)))
        until(lambda: events and isinstance(events[-1], Done | Failed), backend)
    assert len(events[-1].result.splats) == 100


def test_a_package_that_has_been_emptied_is_named(home, tmp_path):
    assert "has a broken package, numpy (" in failure_with(tmp_path, "numpy", {"__init__.py": ""})


@posix_only
@pytest.mark.parametrize("package", ["numpy", "torch"])
def test_a_package_that_the_processor_cannot_run_is_named(home, tmp_path, package):
    files = {"__init__.py": "import signal; signal.raise_signal(signal.SIGILL)"}
    assert f"Illegal instruction, in the package {package}" in failure_with(tmp_path, package, files)


@posix_only
@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo 'Unknown option: -P'; echo 'Try -h for more.'; exit 2", "its Python is older than 3.11."),
        (f'PYTHONHOME=/nowhere exec "{sys.executable}" "$@"', "(?i)encoding"),
        ("echo 'libpython3.so: cannot open shared object file'; exit 127", "libpython3.so: cannot open"),
        ("exit 3", "it ended with the status 3."),
    ],
    ids=["old", "without its library", "unlinked", "silent"],
)
def test_a_python_that_does_not_run_is_told_by_its_cause(home, tmp_path, script, cause):
    (python := tmp_path / "python").write_text(f"#!/bin/sh\n{script}\n")
    python.chmod(0o755)
    assert re.search(cause, failure_of(str(python)))


def test_the_backend_neither_tunes_nor_compiles_kernels_unless_the_user_says_so(home, stand_in_python, monkeypatch):
    def variables():
        process = BackendProcess(Launch(stand_in_python))
        try:
            until(process.port)
            found = psutil.Process(process.pid).environ()
        finally:
            process.stop()
        return found["MIOPEN_FIND_MODE"], found["TORCH_DISABLE_NATIVE_JIT"]

    assert variables() == ("FAST", "1")
    monkeypatch.setenv("MIOPEN_FIND_MODE", "NORMAL")
    assert variables() == ("NORMAL", "1")


@pytest.mark.parametrize(
    ("prefix", "file", "kept"),
    [
        ("blender/4.5/python", "blender/4.5/python/lib/python3.11/site-packages/certifi/cacert.pem", False),
        ("blender/4.5/python", "studio/certifi/cacert.pem", True),
        ("usr", "usr/local/share/ca-certificates/studio.crt", True),
    ],
)
def test_blenders_own_certificates_do_not_replace_the_systems(tmp_path, monkeypatch, prefix, file, kept):
    monkeypatch.setattr(sys, "prefix", str(tmp_path / prefix))
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / file))
    assert ["SSL_CERT_FILE" in environment_for(program) for program in ("uv", sys.executable)] == [kept, kept]


@posix_only
@pytest.mark.parametrize(
    ("prefix", "given", "expected"),
    [
        ("/opt/blender/4.5/python", "/opt/blender/lib:/opt/rocm/lib", "/opt/rocm/lib"),
        ("/opt/blender/5.3/python", "/opt/blender/lib:", None),
        ("/opt/venvs/gesso", "/opt/lib", "/opt/lib"),
    ],
)
def test_blenders_own_libraries_do_not_shadow_torchs(monkeypatch, prefix, given, expected):
    monkeypatch.setattr(sys, "prefix", prefix)
    monkeypatch.setenv("LD_LIBRARY_PATH", given)
    assert environment_for("python").get("LD_LIBRARY_PATH") == expected
