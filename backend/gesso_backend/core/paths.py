"""Where Gesso and the model hub keep things."""

import os
import sys
from pathlib import Path

from gesso_backend.core import disk
from gesso_backend.core.errors import Code, GessoError

PACKAGE = Path(__file__).parent.parent
_HOME_POINTER = "home.txt"


def packaged(name: str) -> Path:
    """A file from the project's root, which a wheel carries beside this one."""
    inside = Path(__file__).with_name(name)
    return inside if inside.exists() else PACKAGE.parent.parent / name


def import_shim() -> str:
    """Python that imports this very copy of the package, whatever the interpreter has installed.

    Putting its folder on sys.path would bring along the wheels of every other Blender extension.
    """
    return f"""
import importlib.util, sys
spec = importlib.util.spec_from_file_location("gesso_backend", {str(PACKAGE / "__init__.py")!a})
sys.modules[spec.name] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules[spec.name])
"""


def home() -> Path:
    """Gesso's stored data. It lies outside the extension's folder, which Blender deletes on uninstalling."""
    if chosen := _from_environment("GESSO_HOME"):
        return chosen
    home_pointer = _default_home() / _HOME_POINTER
    return Path(os.fsdecode(home_pointer.read_bytes())) if home_pointer.exists() else home_pointer.parent


def set_home(folder: Path | None) -> None:
    """For every Blender and the command line, and so not one of Blender's preferences. None restores the default."""
    home_pointer = _default_home() / _HOME_POINTER
    try:
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
            disk.require_writable(folder / _HOME_POINTER)
            home_pointer.parent.mkdir(parents=True, exist_ok=True)
            home_pointer.write_bytes(os.fsencode(folder))
        else:
            home_pointer.unlink(missing_ok=True)
    except OSError as error:
        raise GessoError(Code.FILE, f"Gesso cannot write to {folder} ({error.strerror}).") from error


def hub_cache() -> Path:
    """The folder that huggingface_hub uses, which Blender's side must find without that package."""
    cache = _from_environment("XDG_CACHE_HOME") or Path.home() / ".cache"
    return _from_environment("HF_HUB_CACHE") or (_from_environment("HF_HOME") or cache / "huggingface") / "hub"


def separate_blender_profile(folder: Path) -> dict[str, str]:
    """Environment variables for a Blender of our own.

    One that starts with factory settings in the user's profile deletes the wheels of all the extensions there.
    """
    parts = {f"BLENDER_USER_{part.upper()}": str(folder / part) for part in ("config", "extensions", "scripts")}
    for path in parts.values():
        Path(path).mkdir(parents=True, exist_ok=True)  # or Blender falls back on the user's
    return parts | {"BLENDER_USER_RESOURCES": str(folder)}


def _default_home() -> Path:
    folders = {
        "win32": (_from_environment("LOCALAPPDATA") or Path.home() / "AppData/Local") / "Gesso",
        "darwin": Path.home() / "Library/Application Support/Gesso",
    }
    return folders.get(sys.platform, (_from_environment("XDG_DATA_HOME") or Path.home() / ".local/share") / "gesso")


def _from_environment(name: str) -> Path | None:
    value = os.environ.get(name)
    return Path(value).expanduser().absolute() if value else None
