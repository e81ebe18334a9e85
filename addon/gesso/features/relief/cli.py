"""`gesso relief`, whose picture needs no flag."""

import argparse
from collections.abc import Collection
from pathlib import Path

from gesso.cli.command import Command
from gesso_backend.core.job_kinds import JobKind


class ReliefCommand(Command):
    @classmethod
    def define(cls, parser: argparse.ArgumentParser, kind: JobKind, but: Collection[str] = ()) -> None:
        super().define(parser, kind, but)
        parser.add_argument("source", metavar="PICTURE", type=Path, nargs="?", help="the same as --image")

    def check(self) -> None:
        self.take_source_as_picture()
        super().check()


COMMAND = ReliefCommand
