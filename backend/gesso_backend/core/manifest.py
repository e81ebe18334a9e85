"""The models that Gesso knows, from models_manifest.json, and where their files are on this machine."""

import json
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from gesso_backend.core import paths
from gesso_backend.core.errors import Code, GessoError


@dataclass(frozen=True)
class Source:
    """One repository's share of a model."""

    repository: str
    revision: str
    licence: str
    files: list[str]
    bundled: bool = False

    @property
    def own_folder(self) -> Path:
        root = paths.PACKAGE / "models/starter" if self.bundled else paths.home() / "models"
        return root / self.repository.split("/")[1]

    def locate(self) -> Path | None:
        """The first folder with every file: Gesso's own, then the hub's pinned snapshot, then any other snapshot."""
        snapshots = paths.hub_cache() / f"models--{self.repository.replace('/', '--')}" / "snapshots"
        folders = [self.own_folder, snapshots / self.revision, *sorted(snapshots.glob("*"))]
        return next((folder for folder in folders if not self.missing_from(folder)), None)

    @property
    def installed_revision(self) -> str | None:
        """None for a folder that the user filled, which could hold any."""
        folder = self.locate()
        return self.revision if self.bundled else folder.name if folder and folder != self.own_folder else None

    def missing_from(self, folder: Path) -> list[str]:
        """Full-precision weights stand in for the fp16 ones that the manifest names."""
        return [
            name
            for name in self.files
            if not (folder / name).is_file() and not (folder / name.replace(".fp16.", ".")).is_file()
        ]


@dataclass(frozen=True)
class PainterSettings:
    view_size: int  # pixels
    steps: int
    guidance: float
    control: float  # the depth ControlNet's strength
    sync_power: float  # views are weighted by cos to this power; the higher, the more the best one leads
    latent_sync_until: float  # a share of the steps
    colour_syncs: int  # how many syncs in colour follow those
    grey_background_until: float  # a share of the steps; it costs contrast, so 0 suits a model that paints no scenery
    prompt_suffix: str = ""
    negative_prompt: str = ""


@dataclass(frozen=True)
class PainterEntry:
    name: str
    label: str
    description: str
    memory_gb: float  # the least that a job needs, in half precision
    weights_gb: float
    view_gb: float  # what each further view in a chunk adds
    sources: dict[str, Source]  # "base", "depth", and "vae" where it replaces the base's
    settings: PainterSettings
    words: dict[str, list[str]] = field(default_factory=dict)  # kind: groups of synonyms; empty if it knows any word

    @property
    def installed(self) -> bool:
        return all(source.locate() for source in self.sources.values())

    def folders(self) -> dict[str, Path]:
        found = {}
        for role, source in self.sources.items():
            if not (folder := source.locate()):
                lacking = source.missing_from(source.own_folder)[0]
                cause = f"{self.label} is not installed: {lacking} of {source.repository} is missing."
                raise GessoError(Code.MODEL, cause, f"Put that repository's files in {source.own_folder}.")
            found[role] = folder
        return found

    def understands(self, prompt: str) -> bool:
        known = {word for groups in self.words.values() for group in groups for word in group.split()}
        return not known or not known.isdisjoint(re.findall(r"[^\W\d_]+", prompt.lower()))


@cache
def painters() -> dict[str, PainterEntry]:
    """By name, the best first."""
    packaged = Path(__file__).with_name("models_manifest.json")
    path = packaged if packaged.exists() else paths.PACKAGE.parent.parent / packaged.name  # in a checkout
    entries = {}
    for name, entry in json.loads(path.read_text(encoding="utf-8"))["painters"].items():
        entry["sources"] = {role: Source(**source) for role, source in entry["sources"].items()}
        entry["settings"] = PainterSettings(**entry["settings"])
        entries[name] = PainterEntry(name, **entry)
    return entries


def candidates(model: str) -> list[PainterEntry]:
    """The installed painters that the `model` option allows, the best first."""
    if model == "auto":
        return [entry for entry in painters().values() if entry.installed] or candidates("starter")
    if model not in painters():
        raise GessoError(Code.MODEL, f'There is no model named "{model}".', f"Choose auto, {', '.join(painters())}.")
    painters()[model].folders()
    return [painters()[model]]
