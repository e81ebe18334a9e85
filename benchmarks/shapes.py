"""The test pictures and ten prompts, made into meshes by the starters at the default settings, on one contact sheet."""

import time
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

import gesso
from benchmarks.assets import SHARED
from benchmarks.pictures import contact_sheet, portrait
from gesso.scene.geometry import meshes
from gesso.scene.io import files

PICTURES = ("chair.png", "robot.png", "teapot.png", "sketch_cat_with_wings.png")
PROMPTS = (
    *("a chair", "a table", "a tree", "a car", "a wooden barrel"),
    *("a red fabric sofa", "a mossy rock", "a steel sword", "a brick house", "a green marble bottle"),
)


def main() -> None:
    folder = Path("out/shapes")
    folder.mkdir(parents=True, exist_ok=True)
    tiles: list[Image.Image] = []
    for given in (*PICTURES, *PROMPTS):
        files.clear()
        prompt, image = ("", SHARED / "assets/images" / given) if given in PICTURES else (given, None)
        start = time.perf_counter()
        result = gesso.mesh(prompt, image, model="starter", painter="starter", seed=1)
        seconds, mesh = time.perf_counter() - start, result.objects[0].data
        closed = (np.bincount(meshes.values(mesh.loops, "edge_index", np.int32)) == 2).all()
        print(
            f"{given}: {len(mesh.polygons):,} triangles, closed {closed}, {seconds:.0f} s.", *result.notes, flush=True
        )
        tiles.append(portrait(300))
        ImageDraw.Draw(tiles[-1]).text((6, 4), given, "black", font_size=15)
    contact_sheet(tiles, columns=5).save(folder / "sheet.png")
