"""What the background Blender runs, with the arguments: -- ROOT... MODULE FOLDER."""

import importlib
import os
import sys
import traceback
from pathlib import Path

if __name__ == "__main__":
    *roots, module, folder = sys.argv[sys.argv.index("--") + 1 :]
    sys.path += roots
    try:
        importlib.import_module(module).main(Path(folder))
        Path(folder, "done").touch()
    except Exception:  # noqa: BLE001
        traceback.print_exc()
    sys.stderr.flush()
    os._exit(0)  # bpy 4.5 hangs at exit while a module still refers to it
