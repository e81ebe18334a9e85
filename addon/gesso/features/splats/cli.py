"""`gesso splats`, which also converts one file of splats to another."""

from dataclasses import replace

from gesso.cli.command import Command
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.splats import files as splat_files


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


COMMAND = SplatsCommand
