"""The batch's kind `export`, whose rows write their input for an engine. It runs no job, so it is no feature."""

from dataclasses import dataclass

from gesso_backend.core import job_kinds
from gesso_backend.core.job_kinds import JobKind
from gesso_backend.core.options import Options


@dataclass(frozen=True)
class ExportOptions(Options):
    """It has only the batch's own columns."""

    kind = "export"


EXPORT = JobKind(ExportOptions, "write meshes for a game engine", {}, (), verb="export")


def row_kinds() -> dict[str, JobKind]:
    return job_kinds.kinds() | {EXPORT.name: EXPORT}
