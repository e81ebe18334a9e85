"""`gesso export`."""

from pathlib import Path
from typing import Any

from gesso.cli.command import READABLE, load_blender
from gesso.scene.io.outputs import Outputs
from gesso_backend.core import disk
from gesso_backend.core.presets import preset_for, presets


def define(commands: Any) -> None:
    summary = "write the visible meshes of a file for a game engine"
    export = commands.add_parser("export", help=summary, description=summary)
    export.set_defaults(run=_export)
    export.add_argument("source", metavar="IN", type=Path, help=READABLE)
    export.add_argument("-o", "--output", metavar="OUT", type=Path, required=True, help=".glb, .gltf or .fbx")
    export.add_argument("--preset", choices=presets().engines, help="(default: gltf, or unreal for an .fbx)")
    chosen = "only this object, with its children, rig, LODs and colliders. It may be given several times"
    export.add_argument("--object", dest="names", metavar="NAME", action="append", help=chosen)
    export.add_argument("--keep-position", action="store_true", help="do not move a single asset to the origin")
    export.add_argument("--overwrite", action="store_true", help="replace files that are not an earlier export")


def _export(
    source: Path, output: Path, preset: str | None, names: list[str] | None, keep_position: bool, overwrite: bool
) -> None:
    preset = preset_for(output.name, preset)
    disk.require_writable(output)
    load_blender()
    from gesso.scene import targets
    from gesso.scene.io import files
    from gesso.scene.io.engines import parts, writing

    opened = files.open_meshes(source)
    with Outputs(opened.files, overwrite) as outputs:
        objects = targets.by_name(names) if names else parts.in_scene()
        exported = writing.add_to(outputs, output, preset, objects, keep_position)
    print(*opened.on_not_imported(), *exported.notes, exported.text, sep="\n")
