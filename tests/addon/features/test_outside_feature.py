"""A kind of job that Gesso's packages know nothing of, in a process of its own, since the lists are read once."""

import json
import os
import subprocess
import sys

from tests.support import ROOT

SCRIPT = """
import json, os, sys, traceback, bpy, gesso
sys.excepthook = lambda *error: (traceback.print_exception(*error), os._exit(1))  # bpy 4.5 would hang at exit
from gesso import cli, ui
from gesso.jobs import scheduler

def shape(obj):
    return [len(obj.data.polygons), round(max(vertex.co.x for vertex in obj.data.vertices), 4)]

def shape_in(file):
    bpy.ops.wm.open_mainfile(filepath=os.path.abspath(file))
    return shape(*bpy.data.objects)

result = gesso.tower(floors=4, seed=5)
gesso.save_recipe(result, "four.json")
seen = {"python": shape(*result.objects), "takes": [take.kind for take in gesso.takes(result.objects)]}

ui.register()
bpy.ops.gesso.open_recipe(filepath="four.json")
bpy.ops.gesso.generate_tower()
seen["panel"] = shape(*scheduler.jobs[-1].result().objects)
ui.unregister()

seen["states"] = [[row.state for row in gesso.batch("jobs.csv", "out").rows] for _ in range(2)]
seen["batch"], seen["batch, from a recipe"] = shape_in("out/tall.blend"), shape_in("out/again.blend")
cli.main(["tower", "--floors", "4", "--seed", "5", "-o", "command.blend"])
seen["command"] = shape_in("command.blend")
print(json.dumps(seen), flush=True)
os._exit(0)
"""
JOBS = "kind,name,floors,seed,recipe\ntower,tall.blend,4,5,\n,again.blend,,,four.json\ntower,flat,0,,\n"


def test_it_runs_from_python_the_panel_a_batch_and_the_command_line(tmp_path):
    (tmp_path / "jobs.csv").write_text(JOBS)
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    variables = os.environ | {"GESSO_FEATURES": "tests.support.tower", "PYTHONPATH": path}
    run = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    seen = json.loads(run.stdout.splitlines()[-1])
    assert seen.pop("takes") == ["tower"]
    assert seen.pop("states") == [["done", "done", "failed"], ["kept", "kept", "failed"]]
    assert seen["python"][0] == 4 * 6
    assert list(seen.values()) == [seen["python"]] * 5
