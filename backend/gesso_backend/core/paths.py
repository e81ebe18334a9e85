"""Where Gesso and the model hub keep things."""

import os
import sys
from pathlib import Path

PACKAGE = Path(__file__).parent.parent


def home() -> Path:
    """Gesso's stored data. It lies outside the extension's folder, which Blender deletes on uninstalling."""
    if chosen := _from_environment("GESSO_HOME"):
        return chosen
    folders = {
        "win32": (_from_environment("LOCALAPPDATA") or Path.home() / "AppData/Local") / "Gesso",
        "darwin": Path.home() / "Library/Application Support/Gesso",
    }
    return folders.get(sys.platform, (_from_environment("XDG_DATA_HOME") or Path.home() / ".local/share") / "gesso")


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


def _from_environment(name: str) -> Path | None:
    value = os.environ.get(name)
    return Path(value).expanduser().absolute() if value else None
