"""Gesso as users get it: the extension's zip, a wheel, and a git URL."""

import os
import platform
import re
import site
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

import build
from gesso.client.setup import builds
from gesso_backend.core import paths
from tests.support.servers import Index

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="installs the Linux zip"
)

LIBRARIES = ("chardetng_py", "et_xmlfile", "meshopt", "opengl_basisu", "openpyxl", "xatlas")
INSTALL_SET_UP_AND_PAINT = """
import os, shutil, sys
sys.path[:] = [entry for entry in sys.path if not entry.endswith(("addon", "backend"))]  # the checkout's own copy
import bpy
bpy.ops.extensions.package_install_files(filepath=sys.argv[1], repo="user_default", enable_on_install=True)
import gesso
from gesso.client.setup.environment import Environment
from gesso.features.texture.ui.panel import GESSO_OT_generate
assert gesso.__file__.startswith(os.environ["BLENDER_USER_RESOURCES"]), gesso.__file__
sys.path.insert(0, os.path.dirname(os.path.dirname(gesso.__file__)))  # before this environment's own copies
import chardetng_py, et_xmlfile, meshopt, opengl_basisu, openpyxl, xatlas
for each in (chardetng_py, et_xmlfile, meshopt, opengl_basisu, openpyxl, xatlas):
    assert each.__file__.startswith(os.environ["BLENDER_USER_RESOURCES"]), each.__file__
settings = bpy.context.scene.gesso
settings.prompt, settings.size, settings.refine = "gold", "512", False
settings.use_views, settings.views, settings.use_steps, settings.steps = True, 2, True, 2
bpy.ops.mesh.primitive_cube_add(calc_uvs=False)  # a second Blender unwraps it, and must leave this profile alone

assert "The backend is not set up" in GESSO_OT_generate.why_disabled(bpy.context)
bpy.context.preferences.system.use_online_access = True
bpy.context.preferences.addons["bl_ext.user_default.gesso"].preferences.build = "default"
bpy.ops.gesso.set_up()
gesso.jobs.scheduler.tasks[gesso.backend.SETUP].result()
shutil.rmtree(next(Environment().venv.glob("lib/*/site-packages/peft_stand_in")))
assert "lacks the package peft. Click Repair" in GESSO_OT_generate.why_disabled(bpy.context)
gesso.backend.set_up()

bpy.ops.gesso.generate()
(image,) = gesso.jobs.scheduler.jobs[0].result().images
assert "torch" not in sys.modules
bpy.ops.preferences.addon_disable(module="bl_ext.user_default.gesso")
assert not [name for name in sys.modules if name.startswith("gesso")]
bpy.ops.preferences.addon_enable(module="bl_ext.user_default.gesso")
assert not GESSO_OT_generate.why_disabled(bpy.context)
print("painted", *image.size, bpy.context.scene.gesso.prompt, flush=True)
os._exit(0)
"""


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    build.zip_extensions(Path(sys.executable), [str(folder := tmp_path_factory.mktemp("dist"))])  # which validates
    return folder


def test_each_platforms_zip_holds_our_wheel_and_its_own_libraries(dist):
    found = {}
    for path in dist.glob("*.zip"):
        with zipfile.ZipFile(path) as archive:
            manifest = tomllib.loads(archive.read("blender_manifest.toml").decode())
            assert {wheel.removeprefix("./") for wheel in manifest["wheels"]} < set(archive.namelist())
        (name,), (ours, *found[name]) = manifest["platforms"], manifest["wheels"]
        assert ".post" in ours
    assert found.keys() == build.WHEEL_PLATFORMS.keys()
    for name, wheels in found.items():
        assert {Path(wheel).name.partition("-")[0] for wheel in wheels} == {"uv", *LIBRARIES}
        assert all(any(tag in wheel for tag in (*build.WHEEL_PLATFORMS[name], "none-any")) for wheel in wheels)


def test_the_zip_installs_sets_up_repairs_and_paints_in_a_clean_profile_with_no_tools(dist, tmp_path):
    """The index has an empty wheel for each locked package, and its torch borrows all of the real ones."""
    profile, ours = tmp_path / "Zoé's profile", Path(site.getsitepackages()[0])
    before, borrow = sorted(ours.iterdir()), f"import sys; sys.path.insert(0, {str(ours)!r})"
    with Index() as index:
        index.publish("torch", builds.TORCH.partition("==")[2], {"borrowed.pth": borrow})
        for name, version in re.findall(r"(?m)^(\S+)==(\S+)", (build.ROOT / build.LOCK).read_text()):
            index.publish(name := name.replace("-", "_"), version, {f"{name}_stand_in/__init__.py": ""})
        environment = os.environ | paths.separate_blender_profile(profile)
        environment |= {
            "PYTHONPATH": "",
            "PATH": "",
            "GESSO_HOME": str(profile / "data"),
            "UV_DEFAULT_INDEX": index.url,
        }
        command = [sys.executable, "-c", INSTALL_SET_UP_AND_PAINT, next(dist.glob("*linux*.zip"))]
        done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert sorted(ours.iterdir()) == before
    assert "painted 512 512 gold" in done.stdout, done.stderr


@pytest.mark.parametrize("origin", ["wheel", pytest.param("git", marks=pytest.mark.slow)])
def test_the_command_works_when_installed_with_pip_outside_the_checkout(dist, tmp_path, origin):
    source = f"git+{build.ROOT.as_uri()}"
    if origin == "wheel":
        with zipfile.ZipFile(next(dist.glob("*.zip"))) as archive:
            source = archive.extract(next(name for name in archive.namelist() if "gesso_blender" in name), tmp_path)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "venv/bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-deps", source], check=True)
    # Borrows torch and bpy. A path named this way does not bring along the checkout's editable install.
    (next(tmp_path.glob("venv/lib/*/site-packages")) / "borrowed.pth").write_text(site.getsitepackages()[0])

    (tmp_path / "in.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    command = ["venv/bin/gesso", "texture", "in.obj", "-p", "gold", "-o", "out.glb", "--size", "64", "--steps", "2"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": ""}, check=True, timeout=600)
    assert b"\x89PNG" in (tmp_path / "out.glb").read_bytes()
