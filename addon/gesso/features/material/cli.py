"""`gesso material`, whose input may be the photograph, as a batch row's may."""

from gesso.cli.command import Command
from gesso_backend.core.data import PICTURE_SUFFIXES


class MaterialCommand(Command):
    def check(self) -> None:
        if self.source and self.source.suffix.lower() in PICTURE_SUFFIXES:
            self.take_source_as_picture()
        super().check()


COMMAND = MaterialCommand
