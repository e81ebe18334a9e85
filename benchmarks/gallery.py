"""Every test mesh painted by the starter at the default settings, on one contact sheet."""

import time
from pathlib import Path

import gesso
from benchmarks import assets
from benchmarks.pictures import portrait, sheet

PROMPTS = {
    "avocado": "green marble",
    "barrel": "wooden planks",
    "bob": "blue tiles",
    "boombox": "rusty metal",
    "building": "red brick",
    "fence": "rusty steel",
    "flight_helmet": "old copper",
    "knight": "mossy stone",
    "mountain": "snowy rock",
    "mug": "terrazzo",
    "skull": "blue marble",
    "spaceship": "rusty white metal",
    "spot": "mossy cobblestone",
    "water_bottle": "tartan",
}


def main() -> None:
    folder = Path("out/gallery")
    folder.mkdir(parents=True, exist_ok=True)
    pictures = []
    for name, prompt in PROMPTS.items():
        objects = assets.load(name)
        start = time.perf_counter()
        result = gesso.texture(objects, prompt, model="starter", seed=1)
        print(f"{name}, {time.perf_counter() - start:.0f} s:", *result.notes, flush=True)
        pictures.append(portrait(400))
        pictures[-1].save(folder / f"{name}.png")
    sheet(pictures, columns=5).save(folder / "sheet.png")
