"""`gesso splats`, which also converts one file of splats to another, and takes the output's up axis."""

from dataclasses import replace
from typing import TYPE_CHECKING

from gesso.cli.command import Command
from gesso.scene.io.outputs import Outputs
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.splats import files as splat_files

if TYPE_CHECKING:
    from gesso.api.feature import Opened
    from gesso.jobs.job import Result


class SplatsCommand(Command):
    def run(self) -> None:
        if not (self.source and splat_files.holds_splats(self.source)):
            return super().run()
        from gesso.api.feature import Opened
        from gesso.features.splats import api
        from gesso.scene.io import files

        if unused := self.options.keys() - {"count"} | ({"recipe"} if self.recipe or self.save_recipe else set()):
            raise GessoError(Code.OPTION, f"{self.source.name} already holds splats, so {min(unused)} has no use.")
        files.clear()
        result, self.up = api.import_splats(self.source, up=self.up), "auto"  # which undoes the import's turn
        if "count" in self.options:
            thinned = api.thin_splats(result.objects, self.options["count"])
            result = replace(thinned, notes=result.notes + thinned.notes)
        return self.finish(result, Opened())

    def write(self, outputs: Outputs, result: "Result", opened: "Opened") -> list[str]:
        from gesso.api.splat_io import write_splats
        from gesso.scene.io.files import Output

        if self.output.suffix.lower() not in splat_files.FORMATS:
            return super().write(outputs, result, opened)
        return write_splats(result, Output(outputs, self.output), self.up)


COMMAND = SplatsCommand
