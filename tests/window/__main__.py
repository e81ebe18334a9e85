"""Uses Gesso in a real Blender window, as an artist would, and saves screenshots in out/window.

    python build.py zip && .venv/bin/python -m tests.window BLENDER [SCRIPT] [1366x768] [LANGUAGE]

Needs Linux with Xvfb. It installs the zip in a clean profile, then runs one of the scripts in this folder. first_run
sets up the backend from the default index, which takes gigabytes, unless GESSO_PYTHON is set. The script
every_button:mesh,town plays only those modules of every_button.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

from gesso_backend.core import paths
from tests.support.launcher import write_launcher

HERE = Path(__file__).parent
PREFERENCES = """
import bpy
view = bpy.context.preferences.view
bpy.context.preferences.system.use_online_access = {online}
view.show_splash, view.show_tooltips, view.language, view.use_translate_new_dataname = False, False, {language!r}, True
view.filebrowser_display_type, view.smooth_view = "SCREEN", 0
view.open_sublevel_delay = 40  # or a submenu could open before its item has been asked for
bpy.context.preferences.filepaths.use_load_ui = False
bpy.ops.wm.save_userpref()
"""
# What a script needs beforehand, which the bpy module makes. A file that it saves is opened.
PREPARATIONS = {
    "hero_prop": """
import bpy
from tests.support import hero, scenes
scenes.reset()
(sculpt := bpy.data.images.new("Sculpt", 8, 8, is_data=True)).generated_color = 0.5, 0.5, 1, 1
hero.chest(sculpt)
bpy.ops.wm.save_as_mainfile(filepath=sys.argv[1])
""",
    "every_button": """
from tests.support.random_shape_generators import pretend_installed
for name in ("sd15", "moge2", "minilm", "dinov2-small"):
    pretend_installed(name)
from pathlib import Path
from tests.client.test_library import lora
from tests.support.own_models import save
save(lora(768), Path(sys.argv[1]).with_name("ink.safetensors"))
""",
}


def main(blender, script="first_run", size="1600x1000", language="en_US"):
    script, *chosen = re.split("[:,]", script)
    shots = Path("out/window", script, size, language)
    shots.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="Zoé Müller ") as profile:
        screen = [
            "Xvfb",
            "-nocursor",
            "-displayfd",
            "1",
            "-screen",
            "0",
            f"{size}x24",
            "-nolisten",
            "tcp",
            "-fbdir",
            profile,
        ]
        with subprocess.Popen(screen, stdout=subprocess.PIPE, text=True) as xvfb:
            try:
                os.environ["DISPLAY"] = f":{xvfb.stdout.readline().strip()}"
                opening = prepare(blender, script, language, Path(profile))
                window = ["-noaudio", "--enable-event-simulate", "--window-geometry", "0", "0", *size.split("x")]
                start = f"import sys; sys.path.append({str(HERE.parents[1])!r}); import tests.window.{script}"
                return watch([blender, *window, *opening, "--python-expr", start, "--", *chosen], shots)
            finally:
                xvfb.terminate()


def prepare(blender, script, language, profile):
    """Returns the files to open."""
    os.environ.update(BLENDER_USER_RESOURCES=str(profile), GESSO_HOME=f"{profile}/Gesso")
    if script != "first_run":
        python = write_launcher(profile / "stand-in") if script == "every_button" else sys.executable
        os.environ.update(GESSO_PYTHON=python, HF_HUB_CACHE=f"{profile}/hub")
    archive = next(Path("dist").resolve().glob("*linux-x64.zip"))
    subprocess.run([blender, "-c", "extension", "install-file", "-r", "user_default", "-e", archive], check=True)
    preferences = PREFERENCES.format(language=language, online="GESSO_PYTHON" in os.environ)
    subprocess.run([blender, "-b", "--python-expr", preferences], check=True)
    file = profile / "scene.blend"
    if script in PREPARATIONS:
        code = f"import os, sys{PREPARATIONS[script]}os._exit(0)"
        own_profile = paths.separate_blender_profile(profile / "module")
        subprocess.run([sys.executable, "-c", code, file], env=os.environ | own_profile, check=True)
    return [file] if file.exists() else []


def watch(command, shots):
    """Blender only prints an error in a panel's drawing, so any traceback fails the run."""
    has_raised = False
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as window:
        try:
            for line in window.stdout:
                print(line, end="", flush=True)
                has_raised |= line.startswith("Traceback")
                match line.rstrip("\n").split("\t"):
                    case ["SHOT", file]:
                        Image.open(file).save(shots / f"{Path(file).stem}.png")
                    case ["PASSED" | "FAILED" as verdict]:
                        return int(verdict == "FAILED" or has_raised)
            return 1
        finally:
            window.kill()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
