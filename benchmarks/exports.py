"""Painted assets are exported for each engine and opened again. Their renders go to out/exports.png.

With Godot 3 on the PATH, as Debian's `godot3-server`, it imports its files too.
"""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import bpy
import numpy as np
from numpy.typing import NDArray
from PIL import Image

import gesso
from benchmarks import assets
from gesso.jobs import scheduler
from gesso.scene.io import files
from gesso.scene.io.engines import parts
from tests.support import engines, readers

_SIZE = 128
_ASSETS = {
    "knight": lambda: assets.load("knight"),
    "udim_prop": engines.udim_prop,
    "room": engines.room,
    "fence": lambda: assets.load("fence"),
    "chest": engines.chest,
}
_GODOT_SCRIPT = """extends SceneTree
func count(node, found):
    found[node.get_class()] = found.get(node.get_class(), 0) + 1
    for surface in range(node.mesh.get_surface_count() if node is MeshInstance else 0):
        var material = node.mesh.surface_get_material(surface)
        found["textured"] = found.get("textured", 0) + int(material.albedo_texture != null)
    if node is AnimationPlayer:
        found["clips"] = node.get_animation_list().size()
    for child in node.get_children():
        count(child, found)
    return found
func _init():
    for name in NAMES:
        print("Godot: ", name, " ", count(load("res://" + name + ".glb").instance(), {}))
    quit()
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        rows = [_round_trips(name, Path(temporary)) for name in _ASSETS]
        if godot := shutil.which("godot3-server"):
            _import_in_godot(godot, Path(temporary, "godot"))
    scheduler.shut_down()
    Path("out").mkdir(exist_ok=True)
    Image.fromarray(np.vstack(rows)).save("out/exports.png")


def _round_trips(name: str, folder: Path) -> NDArray[np.uint8]:
    """The scene's renders, and then each preset's."""
    files.clear()
    objects, uv = _ASSETS[name](), "new" if name == "knight" else "auto"
    gesso.texture(
        objects, "red brick", "starter", 1, 256, uv=uv, views=4, steps=4, refine=False, detail=0, normal_map=True
    )
    paths = {preset: folder / preset / (name + suffix) for preset, suffix in engines.SUFFIXES.items()}
    for preset, path in paths.items():
        gesso.export(parts.in_scene(), path, preset, keep_position=True)
    _put_at_rest()
    cameras = engines.cameras_around(parts.in_scene(), inside=name == "room")
    pictures = [engines.render(cameras, _SIZE)]
    for preset, path in paths.items():
        is_valid = path.suffix == ".glb" and readers.valid_gltf(path)
        engines.opened(path, preset)
        _put_at_rest()
        pictures.append(engines.render(cameras, _SIZE))
        print(f"{name:10} {preset:7} {engines.psnr(pictures[0], pictures[-1]):5.1f} dB", "valid glTF" * bool(is_valid))
    return np.hstack(pictures)


def _put_at_rest() -> None:
    for armature in bpy.data.armatures:
        armature.pose_position = "REST"


def _import_in_godot(godot: str, project: Path) -> None:
    """Its editor imports what the folder holds, and a script then counts the nodes of each class."""
    files.clear()
    gesso.export(engines.crate(), project / "crate.glb", "godot")  # which has a collider
    (project / "project.godot").touch()
    (project / "count.gd").write_text(_GODOT_SCRIPT.replace("NAMES", json.dumps([*_ASSETS, "crate"])))
    # Godot 3 has no flag that only imports. It does so before it finds that there is no such export preset.
    subprocess.run([godot, "--path", project, "--export", "none", "none"], capture_output=True, check=False)
    said = subprocess.run(
        [godot, "--path", project, "-s", "count.gd"], capture_output=True, text=True, check=True
    ).stdout
    print(*(line for line in said.splitlines() if line.startswith("Godot:")), sep="\n")
