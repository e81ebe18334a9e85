"""The `gesso` command."""

import argparse
import io
import re
import sys
from collections.abc import Sequence

from gesso import feature_list
from gesso.cli import batch, export, maintenance
from gesso.cli.command import Command
from gesso_backend.core import job_kinds
from gesso_backend.core.errors import GessoError


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="gesso",
        description="Paint meshes, and generate meshes and splats, with diffusion models, on this machine.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, kind in job_kinds.kinds().items():
        command = getattr(feature_list.modules("cli").get(name), "COMMAND", Command)
        command.define(commands.add_parser(name, help=kind.summary, description=kind.summary), kind)
    export.define(commands)
    batch.define(commands)
    maintenance.define(commands)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name must not end the command where the locale lacks its letters
        sys.stdout.reconfigure(errors="backslashreplace")
    parsed = vars(parser.parse_args(_with_numbers_attached(sys.argv[1:] if arguments is None else arguments)))
    try:
        return parsed.pop("run")(**parsed) or 0
    except GessoError as error:
        print(f"gesso: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("gesso: Cancelled.", file=sys.stderr)
        return 130


def _with_numbers_attached(words: Sequence[str]) -> list[str]:
    """Otherwise argparse takes the value in `--area -50,-50,0,0` for an option."""
    attached: list[str] = []
    for word in words:
        is_value = re.match(r"-[\d.]+,", word) and attached and re.fullmatch(r"--[\w-]+", attached[-1])
        attached.append(f"{attached.pop()}={word}" if is_value else word)
    return attached
