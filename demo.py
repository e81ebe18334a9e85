"""Paints Suzanne with the bundled starter image model. Run with `python build.py demo [PROMPT]`."""

import sys
from pathlib import Path

import bpy

import gesso
from benchmarks.pictures import contact_sheet, portrait
from gesso.scene.io import files
from gesso.scene.io.outputs import Outputs

OUT = Path("out/demo")


def main(prompt: str = "brick") -> None:
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.ops.mesh.primitive_monkey_add()
    suzanne = bpy.context.object
    suzanne.modifiers.new("Subdivision", "SUBSURF").levels = 2
    suzanne.data.shade_smooth()
    before = portrait(512)

    result = gesso.texture(suzanne, prompt, model="starter", seed=1)
    print(*result.notes, sep="\n")

    _save("suzanne.blend")
    contact_sheet([before, portrait(512)], columns=2).save(OUT / "before_after.png")
    _save("suzanne.glb")
    print("Wrote", *sorted(OUT.iterdir()), sep="\n  ")


def _save(name: str) -> None:
    with Outputs() as outputs:
        files.add_to(files.Output(outputs, OUT / name))


if __name__ == "__main__":
    main(*sys.argv[1:2])
