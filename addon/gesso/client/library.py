"""Changing the model library: downloading, adding the user's own files, and removing."""

import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from gesso.client.backend import run_alone
from gesso.client.process import Launch
from gesso.client.task import Steps, Summary, Task
from gesso_backend.core import paths
from gesso_backend.core.device import last_device
from gesso_backend.core.disk import retry_if_locked, size_text
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.messages import DownloadRequest, ProbeRequest, Progress
from gesso_backend.core.registry import catalogue, scanning, user_models
from gesso_backend.core.registry.hub_repos import HubRepo
from gesso_backend.core.registry.manifest import manifest
from gesso_backend.core.registry.model import Model

RECOMMENDED = "recommended"  # where a download takes a model's name: the whole set for this device

_KINDS = {
    "checkpoint": "checkpoint",
    "lora": "LoRA",
    "depth": "depth ControlNet",
    "tokenizer": "tokenizer",
    "encoder": "picture encoder",
}


@dataclass(frozen=True)
class LibraryEntry:
    """One line of the library."""

    name: str
    label: str
    description: str
    status: str  # "ready", "not downloaded", "partly downloaded", "needs a download" or "file is gone"
    megabytes: float
    download_megabytes: float  # of the parts that are not here
    memory_gb: float | None  # to hold all of it on the device
    fit: str | None  # None until the backend has seen the device
    licences: tuple[str, ...]  # of the parts that Gesso downloads
    path: str | None  # of the user's own file
    removable: bool

    @property
    def size(self) -> str:
        return size_text(self.megabytes * 1e6)

    @property
    def memory(self) -> str:
        return f"{self.memory_gb:.1f} GB{f' ({self.fit})' if self.fit else ''}" if self.memory_gb else ""

    @property
    def needs(self) -> str:
        return f"Disk: {self.size}." + (f" Memory: {self.memory}." if self.memory else "")


@dataclass(frozen=True)
class RecommendedSet:
    """One model for each purpose that the device can serve."""

    device: str
    entries: dict[str, LibraryEntry]  # by purpose
    download_megabytes: float  # of what is not here, with shared files counted once
    started: bool  # whether a download of it was cut off

    @property
    def size(self) -> str:
        return size_text(self.download_megabytes * 1e6)

    def __str__(self) -> str:
        total = f"{self.size} to download" if self.download_megabytes else "ready"
        lines = [f"Recommended for {self.device}: {total}."]
        for purpose, entry in self.entries.items():
            state = size_text(entry.download_megabytes * 1e6) if entry.download_megabytes else "ready"
            lines.append(f"{purpose}: {entry.label} ({state}; {', '.join(entry.licences)})")
        return "\n".join(lines)


def entries() -> list[LibraryEntry]:
    models = catalogue.models()
    others = [file for name, file in user_models.user_models().items() if name not in models]
    return [*map(_model_entry, models.values()), *map(_file_entry, others)]


def recommended() -> RecommendedSet:
    if not (device := last_device()):
        cause = "Gesso has not seen this machine's GPU yet, so it cannot recommend models."
        raise GessoError(Code.BACKEND, cause, "Click Set Up or Doctor in its preferences, or run `gesso setup`.")
    chosen = catalogue.recommended(device)
    missing = catalogue.missing_sources(chosen.values())
    return RecommendedSet(
        str(device),
        {purpose: _model_entry(model) for purpose, model in chosen.items()},
        download_megabytes=sum(source.megabytes for source in missing),
        started=any(source.stored(source.files) for source in missing),
    )


def meet_device() -> None:
    """So that the library can say what fits. The first time, it waits for a backend to start."""
    if not last_device():
        with suppress(GessoError):
            Task(run_alone(ProbeRequest())).result()


def lacking(name: str) -> list[HubRepo]:
    """What `download` would fetch."""
    return catalogue.missing_sources(_named(name))


def offer(name: str) -> list[str]:
    """What the user should know before a download, in lines."""
    if name == RECOMMENDED:
        return [*str(recommended()).splitlines(), *terms(name)]
    entry = _model_entry(model := catalogue.model(name))
    parts = [f"{source.repository}: {source.licence}" for source in model.sources]
    size = size_text(entry.download_megabytes * 1e6)
    return [f"{entry.label}: {size} to download. {entry.needs}", f"{entry.description}.", *parts, *terms(name)]


def terms(name: str) -> list[str]:
    """Of the licences that the user must accept before the download."""
    return [f"{source.terms} Read it in full at {source.terms_url}" for source in lacking(name) if source.terms]


def require_acceptance(name: str, accept_licence: bool) -> None:
    if accept_licence is not True and (unaccepted := terms(name)):
        cause = f"{_label(name)} has a licence to accept first. {' '.join(unaccepted)}"
        raise GessoError(Code.INPUT, cause, "If you accept it, pass accept_licence=True.")


def download(name: str, accept_licence: bool = False) -> Steps:
    require_acceptance(name, accept_licence)
    wanted = _named(name)
    if catalogue.missing_sources(wanted):
        yield from run_alone(DownloadRequest([model.name for model in wanted]), Launch(online=True))
    for model in wanted:
        model.paths()
    return Summary(f"{_label(name)} is ready.")


def add(path: str | os.PathLike[str]) -> Steps:
    # Windows's "Copy as path" adds the quotes.
    root = Path(os.path.abspath(Path(os.fspath(path).strip().strip('"')).expanduser()))  # noqa: PTH100 - keeps links
    found: list[user_models.UserModel] = []
    refused: list[GessoError] = []
    for finding in scanning.scan(root):
        if isinstance(finding, user_models.UserModel):
            found.append(finding)
        elif finding:
            refused.append(finding)
        yield Progress("Reading the models")
    if not found:
        if len(refused) == 1:
            raise refused[0]
        reasons = " ".join(error.cause for error in refused[:3])
        raise GessoError(Code.MODEL, f"{root} holds no SD1.5 or SDXL model that Gesso can use.", reasons)

    added = user_models.remember(found, reserved=[catalogue.AUTO, RECOMMENDED, *manifest().models])
    counts = Counter(_KINDS[file.kind] for file in added)
    what = ", ".join(f"{count} {kind}{'s' if count > 1 else ''}" for kind, count in counts.items())
    waiting = [file.name for file in added if file.kind == "checkpoint" and lacking(file.name)]
    notes = [f"{waiting[0]} needs a depth ControlNet or a tokenizer. Download those, or add yours."] if waiting else []
    named = f' as "{added[0].name}"' if len(added) == 1 else ""
    return Summary(f"Added {what}{named}.", (*notes, *(f"Left out: {error.cause}" for error in refused)))


def remove(name: str) -> Summary:
    """Deletes what Gesso downloaded for this model and no other needs. The user's own files are only forgotten."""
    if file := user_models.user_models().get(name):
        user_models.forget([name])
        return Summary(f"{name} is no longer listed. {file.path} was not touched.")
    model = catalogue.model(name)
    others = [other for other in catalogue.models().values() if other.name != name and other.installed]
    needed = {path for other in others for path in _own_files(other)}
    stored = [path for source in model.sources for path in source.stored(source.files)]
    if not (doomed := [path for path in stored if path not in needed]):
        if sharers := [other.label for other in others if _own_files(other).intersection(stored)]:
            raise GessoError(Code.MODEL, f"{sharers[0]} needs the files of {model.label}.", "Remove that first.")
        raise GessoError(Code.MODEL, f"Gesso has downloaded no file of {model.label}, so it deletes none.")
    freed = sum(path.stat().st_size for path in doomed)
    try:
        for path in doomed:
            retry_if_locked(path.unlink)
    except OSError as error:
        remedy = "Click Free GPU in every Blender, and try again."
        raise GessoError(Code.FILE, f"{error.filename} cannot be deleted ({error.strerror}).", remedy) from error
    for source in model.sources:
        source.tidy()
    kept = ("Files that other models need were kept.",) if len(doomed) < len(stored) else ()
    return Summary(f"Removed {size_text(freed)} of {model.label} from {paths.home() / 'models'}.", kept)


def _own_files(model: Model) -> set[Path]:
    """Where Gesso keeps its downloads, whether or not they are there."""
    return {source.own_folder / file for source in model.sources for file in source.files}


def _named(name: str) -> list[Model]:
    names = [entry.name for entry in recommended().entries.values()] if name == RECOMMENDED else [name]
    return [catalogue.model(each) for each in names]


def _label(name: str) -> str:
    return "The recommended set" if name == RECOMMENDED else catalogue.model(name).label


def _model_entry(model: Model) -> LibraryEntry:
    own, missing, device = user_models.user_models().get(model.name), catalogue.missing_sources([model]), last_device()
    if own and not own.locate():
        status = "file is gone"
    elif any(source.stored(source.files) for source in missing):
        status = "partly downloaded"
    else:
        status = "ready" if not missing else "needs a download" if own else "not downloaded"
    return LibraryEntry(
        model.name,
        model.label,
        model.description,
        status,
        megabytes=sum(part.megabytes for part in model.parts.values()),
        download_megabytes=sum(source.megabytes for source in missing),
        memory_gb=model.memory.resident * (device.bytes_per_weight / 2 if device else 1),
        fit=model.fit(device).value if device else None,
        licences=tuple(dict.fromkeys(part.licence for part in model.parts.values() if isinstance(part, HubRepo))),
        path=own.path if own else None,
        removable=bool(own) or any(source.stored(source.files) for source in model.sources),
    )


def _file_entry(file: user_models.UserModel) -> LibraryEntry:
    description = f"Your own {file.family_label} {_KINDS[file.kind]}"
    status = "ready" if file.locate() else "file is gone"
    return LibraryEntry(file.name, file.name, description, status, file.megabytes, 0, None, None, (), file.path, True)
