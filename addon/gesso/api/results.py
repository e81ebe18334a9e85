"""Writing a result as files, for the command line and for batches."""

from pathlib import Path

from gesso.features.splats.api import export_splats
from gesso.jobs.job import Result
from gesso.scene.io import files
from gesso.scene.io.files import InputFile
from gesso.scene.io.outputs import Outputs
from gesso.scene.splats.objects import AUTO
from gesso_backend.core.errors import GessoError
from gesso_backend.core.splats.files import FORMATS


def add_to(
    outputs: Outputs,
    result: Result,
    path: Path,
    painted: InputFile | None = None,
    up: str = AUTO,
    name: str = "",
    folder: Path | None = None,
) -> list[str]:
    """Its splats, or else the whole scene; see `files.add_to`. Returns notes."""
    if path.suffix.lower() not in FORMATS:
        return files.add_to(outputs, path, painted, name, folder)
    staged = outputs.stage(path)
    try:
        return export_splats(result.objects, staged, up=up).notes
    except GessoError as error:
        raise GessoError(error.code, error.cause.replace(str(staged), str(path)), error.remedy) from error
