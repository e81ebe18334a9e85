"""Paints Suzanne with the bundled starter image model. Run with `python build.py demo [PROMPT]`."""

import sys
from pathlib import Path

import bpy

import gesso
from benchmarks.pictures import contact_sheet, portrait
from gesso.scene.io import files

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

    files.write(OUT / "suzanne.blend")
    contact_sheet([before, portrait(512)], columns=2).save(OUT / "before_after.png")
    files.write(OUT / "suzanne.glb")
    print("Wrote", *sorted(OUT.iterdir()), sep="\n  ")


if __name__ == "__main__":
    main(*sys.argv[1:2])
