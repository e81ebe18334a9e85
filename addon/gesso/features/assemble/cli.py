"""`gesso assemble`, whose kind of furniture needs no flag."""

import argparse
from collections.abc import Collection
from dataclasses import dataclass

from gesso.cli.command import Command
from gesso_backend.core.job_kinds import JobKind


@dataclass
class AssembleCommand(Command):
    named_kind: str | None = None

    @classmethod
    def define(cls, parser: argparse.ArgumentParser, kind: JobKind, but: Collection[str] = ()) -> None:
        super().define(parser, kind, but)
        parser.add_argument("named_kind", metavar="KIND", nargs="?", help="the same as --furniture")

    def check(self) -> None:
        self.options |= {"furniture": self.named_kind} if self.named_kind else {}
        super().check()


COMMAND = AssembleCommand
