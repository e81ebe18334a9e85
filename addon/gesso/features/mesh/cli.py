"""`gesso mesh`, whose option `splats` names a second file."""

import argparse
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from gesso.cli.command import Command
from gesso.scene.io.outputs import Outputs
from gesso_backend.core.job_kinds import JobKind
from gesso_backend.core.splats import files as splat_files

if TYPE_CHECKING:
    from gesso.api.feature import Opened
    from gesso.jobs.job import Result


@dataclass
class MeshCommand(Command):
    splats: Path | None = None

    @classmethod
    def define(cls, parser: argparse.ArgumentParser, kind: JobKind, but: Collection[str] = ()) -> None:
        super().define(parser, kind, ["splats"])
        parser.add_argument("--splats", metavar="FILE", type=Path, help="also write it as splats: .ply, .splat or .spz")

    @property
    def files(self) -> list[Path]:
        return super().files + ([self.splats] if self.splats else [])

    def check(self) -> None:
        if self.splats:
            splat_files.format_of(self.splats)
        self.options["splats"] = False  # whatever the recipe says, and since they need no room in the main file
        super().check()
        self.options["splats"] = bool(self.splats)

    def write(self, outputs: Outputs, result: "Result", opened: "Opened") -> list[str]:
        from gesso.api.import_export import write_splats
        from gesso.scene.io.files import Output

        if not self.splats:
            return super().write(outputs, result, opened)
        notes = [*write_splats(result, Output(outputs, self.splats), self.up), f"Wrote {self.splats}."]
        return notes + super().write(outputs, replace(result, objects=result.objects[:-1]), opened)  # they are the last


COMMAND = MeshCommand
