"""Every test mesh painted from file to file by the starter at the default settings, on one contact sheet."""

import sys
import time
from pathlib import Path

from benchmarks import assets
from benchmarks.pictures import contact_sheet, portrait
from gesso import cli
from gesso.scene.io import files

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
        source, output = assets.SHARED / f"assets/meshes/{name}.glb", folder / f"{name}.glb"
        start = time.perf_counter()
        if cli.main(["texture", str(source), "-o", str(output), "-p", prompt, "--model", "starter", "--seed", "1"]):
            sys.exit(1)
        print(f"{name} took {time.perf_counter() - start:.0f} s", flush=True)
        files.open_input(output)
        pictures.append(portrait(400))
        pictures[-1].save(folder / f"{name}.png")
    contact_sheet(pictures, columns=5).save(folder / "sheet.png")
