"""Builds, tests and benchmarks Gesso. Needs only Python 3.11 or 3.13, and sets up .venv the first time.

python build.py demo            paint a mesh with the starter image model, into out/demo
python build.py test [ARGS]     lint, types, import rules and tests; with ARGS, only pytest
python build.py zip             one extension zip for each platform, in dist
python build.py bench [NAMES]   the figures in the docs; by default those of speed, which --json FILE writes
python build.py lock            lock what Set Up installs anew, within requirements-dev.txt
"""

import hashlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent
# What the zip holds besides Gesso, for each Python that Blender has. Blender itself ships charset-normalizer.
BUNDLED = (
    "chardetng-py==0.3.5",
    "et-xmlfile==2.0.0",
    "opengl-basisu==0.1.0a2",
    "openpyxl==3.1.5",
    "uv==0.14.0",
    "xatlas==0.0.11",
)
BUNDLED_FOR = {"3.11": "meshopt==0.1.0", "3.13": "meshopt==0.1.1"}
WHEEL_PLATFORMS = {
    "linux-x64": ("manylinux2014_x86_64", "manylinux_2_28_x86_64"),
    "macos-arm64": ("macosx_11_0_arm64",),
    "windows-x64": ("win_amd64",),
}
LOCK = "requirements-backend.txt"
WHEEL_SOURCES = ("addon/gesso", "backend", "LICENSE", "README.md", "models_manifest.json", "pyproject.toml", LOCK)


def run(*command: str | Path) -> None:
    # torch's spinning threads would starve a Blender that runs beside them, and bpy must keep out of your own profile.
    (profile := ROOT / "out/blender").mkdir(parents=True, exist_ok=True)
    environment = {"OMP_WAIT_POLICY": "PASSIVE", **os.environ, "BLENDER_USER_RESOURCES": str(profile)}
    if status := subprocess.run(command, cwd=ROOT, env=environment).returncode:
        sys.exit(status)


def environment() -> Path:
    """The Python of the project's environment, made or updated first if need be."""
    version = f"{sys.version_info.major}.{sys.version_info.minor}"
    if version not in ("3.11", "3.13"):
        sys.exit(f"Blender's bpy module needs Python 3.11 (Blender 4.5) or 3.13 (Blender 5.3), and this is {version}.")
    folder = ROOT / ".venv"
    if (config := folder / "pyvenv.cfg").exists() and f"= {version}." not in config.read_text(encoding="utf-8"):
        folder = ROOT / f".venv-{version}"
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "requirements-dev.txt"))
    stamp, digest = folder / "installed", hashlib.sha256(wanted + bytes(ROOT)).hexdigest()
    if not stamp.exists() or stamp.read_text() != digest:
        print(f"Installing into {folder.name}, which can take some minutes", flush=True)
        venv.create(folder, with_pip=True, symlinks=os.name != "nt")
        run(python, "-m", "pip", "install", "--quiet", "-r", "requirements-dev.txt", "--editable", ".[backend,cli]")
        stamp.write_text(digest)
    return python


def demo(python: Path, arguments: list[str]) -> None:
    run(python, "demo.py", *arguments)


def bench(python: Path, arguments: list[str]) -> None:
    run(python, "-m", "benchmarks", *arguments)


def test(python: Path, arguments: list[str]) -> None:
    if npm := shutil.which("npm"):  # without it, the tests that need the Khronos validator are skipped
        run(npm, "install", "--silent", "--no-package-lock", "--no-audit", "--prefix", "tests/node")
    if not arguments:
        run(python, "-m", "ruff", "check")
        run(python, "-m", "ruff", "format", "--check")
        run(python, "-m", "mypy")
        run(python.with_name("lint-imports"))
        os.environ["OMP_NUM_THREADS"] = "1"  # most tests wait on one thread, so a process for each core is quicker
    shared = ["--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile", "--no-loadscope-reorder"]
    run(python, "-m", "pytest", *(arguments or shared))


def lock(python: Path, arguments: list[str]) -> None:
    """For every platform and Blender. Torch and its GPU libraries are left out, since each build has its own."""
    with tempfile.TemporaryDirectory() as scratch:
        compile_ = ("-m", "uv", "pip", "compile", "--quiet", "--universal", "--python-version", "3.11", "--no-header")
        sources = (
            "pyproject.toml",
            "--extra=backend",
            "-c",
            "requirements-dev.txt",
            "--no-annotate",
            "--only-binary=:all:",
        )
        run(python, *compile_, *sources, *arguments, "--output-file", output := Path(scratch, LOCK))
        pins = [line for line in output.read_text().splitlines() if not re.match(r"torch=|nvidia|cuda|triton", line)]
    (ROOT / LOCK).write_text("\n".join(["# What Set Up installs beside torch. Made by `build.py lock`.", *pins, ""]))


def zip_extensions(python: Path, arguments: list[str]) -> None:
    dist = Path(arguments[0]).resolve() if arguments else ROOT / "dist"
    dist.mkdir(parents=True, exist_ok=True)
    manifest = (ROOT / "blender_manifest.toml").read_text(encoding="utf-8")
    about = tomllib.loads(manifest)
    validator = next(python.parent.parent.glob("**/bl_pkg/cli/blender_ext.py"))
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        wheel = build_wheel(python, manifest, scratch)
        for platform in about["platforms"]:
            download = ("download", "--quiet", "--no-deps", "--only-binary=:all:", "--dest", scratch / platform)
            tags = [f"--platform={tag}" for tag in WHEEL_PLATFORMS[platform]]
            for version, pinned in BUNDLED_FOR.items():
                run(python, "-m", "pip", *download, *tags, "--python-version", version, *BUNDLED, pinned)
            wheels = [wheel, *sorted((scratch / platform).glob("*.whl"))]
            listed = ", ".join(f'"./wheels/{each.name}"' for each in wheels)
            own = re.sub(r"(?m)^platforms = .*\n#.*", f'platforms = ["{platform}"]\nwheels = [{listed}]', manifest)
            path = dist / f"gesso-{about['version']}-{platform}.zip"
            with zipfile.ZipFile(path, "w") as archive:
                archive.writestr("blender_manifest.toml", own)
                for file in (ROOT / "addon/__init__.py", ROOT / "LICENSE"):
                    archive.write(file, file.name)
                for file in wheels:
                    archive.write(file, f"wheels/{file.name}")
            run(python, validator, "validate", path)


def build_wheel(python: Path, manifest: str, scratch: Path) -> Path:
    """With a version of its own, since Blender never unpacks a wheel whose version it already has."""
    source = scratch / "source"
    source.mkdir()
    for name in WHEEL_SOURCES:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, source)
    stamped = re.sub(r'(?m)^(version = ".*)"', rf'\1.post{int(time.time())}"', manifest)
    (source / "blender_manifest.toml").write_text(stamped, encoding="utf-8")
    run(python, "-m", "pip", "wheel", "--quiet", "--no-deps", "--no-build-isolation", "--wheel-dir", scratch, source)
    return next(scratch.glob("*.whl"))


if __name__ == "__main__":
    commands = {"demo": demo, "test": test, "zip": zip_extensions, "bench": bench, "lock": lock}
    if len(sys.argv) < 2 or sys.argv[1] not in commands:
        sys.exit(__doc__)
    commands[sys.argv[1]](environment(), sys.argv[2:])
