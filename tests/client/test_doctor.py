from pathlib import Path

from tests.client.test_library import lora
from tests.support.launcher import write_launcher
from tests.support.own_models import save


def test_the_report_has_a_real_job_and_no_secret(command, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_TOKEN", "hf_hush")
    monkeypatch.setenv("HTTPS_PROXY", "http://me:hush@127.0.0.1:1")
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    command("models", "add", save(lora(768), tmp_path / "hush_client_logo.safetensors"))
    code, said = command("doctor")
    assert code == 0
    for expected in (
        "Gesso works.",
        "torch 2.",
        "Device's memory: ",
        "starter (ready, fits)",
        "1 of your own",
        "HF_TOKEN",
    ):
        assert expected in said
    assert "Tiny job: painted" in said
    assert "hush" not in said
    assert str(tmp_path) not in said


def test_a_broken_backend_is_the_verdict(command, monkeypatch, tmp_path):
    monkeypatch.setenv("GESSO_PYTHON", write_launcher(tmp_path / "venv", "import sys; sys.modules['torch'] = None"))
    code, said = command("doctor")
    assert code == 1
    assert "Gesso does not work" in said
    assert "lacks the package torch" in said
    assert "System: " in said
