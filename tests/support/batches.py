"""Small batches, and what they leave."""

import json
import subprocess
import sys
import time

from tests.support import files, scenes

QUICK = {"size": 64, "views": 2, "refine": False}


def write_prop(path, kind="cube"):
    scenes.reset()
    scenes.add(kind)
    files.write(path)
    scenes.reset()


def write_sheet(path, *lines):
    path.write_text(
        "\n".join(["input,prompt,name,seed,size,views,refine", *(f"{line},64,2,no" for line in lines)]), "utf-8"
    )
    return path


def colour_of(file):
    """It replaces the scene."""
    return scenes.colour(files.read(file)[0])


def record(folder, name):
    return json.loads((folder / "records" / f"{name}.json").read_bytes())


def stamps(folder):
    """Of all but the batch's own working files."""
    found = (file for file in folder.rglob("*") if file.is_file() and ".gesso" not in str(file.relative_to(folder)))
    return {file.relative_to(folder).as_posix(): (file.stat().st_mtime_ns, file.read_bytes()) for file in found}


def command(*words):
    words = [sys.executable, "-m", "gesso.cli", "batch", *map(str, words)]
    return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def await_results(process, folder, count):
    while len([*folder.glob("*.glb")]) < count:
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.02)
