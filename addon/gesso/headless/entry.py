"""What the background Blender runs, with the arguments: -- ROOT... FOLDER."""

import importlib
import os
import sys
import traceback

if __name__ == "__main__":
    sys.path += sys.argv[sys.argv.index("--") + 1 : -1]
    try:
        importlib.import_module("bpy")  # without which the bpy module has no bmesh or mathutils
        importlib.import_module("gesso.headless.child").serve_calls()
    finally:
        traceback.print_exc()
        sys.stderr.flush()
        os._exit(1)
