"""Uses Gesso in a real Blender window, as an artist would, and saves screenshots in out/window.

    python build.py zip && .venv/bin/python -m tests.window BLENDER [SCRIPT] [LANGUAGE]

Needs Linux with Xvfb, xdotool and ImageMagick. It installs the zip in a clean profile, then runs first_run,
hero_prop, room, new_mesh, splats or batch. The first sets up the backend from the default index, which takes gigabytes,
unless GESSO_PYTHON is set.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from gesso_backend.core import paths

HERE = Path(__file__).parent
PREFERENCES = """
import bpy
view = bpy.context.preferences.view
bpy.context.preferences.system.use_online_access = {online}
view.show_splash, view.show_tooltips, view.language, view.use_translate_new_dataname = False, False, {language!r}, True
bpy.context.preferences.filepaths.use_load_ui = False
bpy.ops.wm.save_userpref()
"""
CHEST = """
import os, sys, bpy
from tests.support import hero, scenes
scenes.reset()
(sculpt := bpy.data.images.new("Sculpt", 8, 8, is_data=True)).generated_color = 0.5, 0.5, 1, 1
hero.chest(sculpt)
bpy.ops.wm.save_as_mainfile(filepath=sys.argv[1])
os._exit(0)
"""


def main(blender, script="first_run", language="en_US"):
    shots = Path("out/window", script, language)
    shots.mkdir(parents=True, exist_ok=True)
    screen = ["Xvfb", "-displayfd", "1", "-screen", "0", "1440x900x24", "-nolisten", "tcp"]
    with (
        tempfile.TemporaryDirectory(prefix="Zoé Müller ") as profile,
        subprocess.Popen(screen, stdout=subprocess.PIPE, text=True) as xvfb,
    ):
        try:
            os.environ["DISPLAY"] = f":{xvfb.stdout.readline().strip()}"
            os.environ.update(BLENDER_USER_RESOURCES=profile, GESSO_HOME=f"{profile}/Gesso")
            if script not in ("first_run", "hero_prop"):
                os.environ["GESSO_PYTHON"], os.environ["HF_HUB_CACHE"] = sys.executable, f"{profile}/hub"
            archive = next(Path("dist").resolve().glob("*linux-x64.zip"))
            subprocess.run(
                [blender, "-c", "extension", "install-file", "-r", "user_default", "-e", archive], check=True
            )
            preferences = PREFERENCES.format(language=language, online="GESSO_PYTHON" in os.environ)
            subprocess.run([blender, "-b", "--python-expr", preferences], check=True)
            opening = []
            if script == "hero_prop":
                os.environ["GESSO_PYTHON"], opening = sys.executable, [f"{profile}/chest.blend"]
                own_profile = paths.separate_blender_profile(Path(profile, "module"))
                subprocess.run([sys.executable, "-c", CHEST, *opening], env=os.environ | own_profile, check=True)
            start = f"import sys; sys.path.append({str(HERE.parents[1])!r}); import tests.window.{script}"
            return drive(
                [blender, "-noaudio", "--window-geometry", "0", "0", "1440", "900", *opening, "--python-expr", start],
                shots,
            )
        finally:
            xvfb.terminate()


def drive(command, shots):
    """Do what the script inside asks for, one line at a time."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as window:
        try:
            for line in window.stdout:
                print(line, end="", flush=True)
                match line.rstrip("\n").split("\t"):
                    case ["INPUT", *actions]:
                        subprocess.run(["xdotool", *actions], check=True)
                    case ["SHOT", name]:
                        subprocess.run(["import", "-window", "root", shots / f"{name}.png"], check=True)
                    case ["PASSED"]:
                        return 0
                    case ["FAILED"]:
                        subprocess.run(["import", "-window", "root", shots / "failed.png"], check=True)
                        break
            return 1
        finally:
            window.kill()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
