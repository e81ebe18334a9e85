"""`gesso models`, `gesso setup` and `gesso doctor`, which do without Blender."""

import sys
from contextlib import suppress
from importlib import metadata
from typing import Any

from gesso.client import doctor, library
from gesso.client.process import interpreter, outside_interpreter
from gesso.client.setup import builds, installing
from gesso.client.task import Task
from gesso.jobs.terminal import wait_for
from gesso_backend.core.device import last_device
from gesso_backend.core.errors import Code, GessoError


def define(commands: Any) -> None:
    actions = commands.add_parser("models", help="list, get, add or remove models")
    actions = actions.add_subparsers(required=True, metavar="ACTION")
    _command(actions, "list", _list, "show each model's size, memory need and licence")
    get = _command(actions, "get", _get, 'download a model, or "recommended" for the set that suits this GPU', "name")
    _command(actions, "add", _add, "use your own file or folder where it lies", "path")
    _command(actions, "remove", _remove, "delete a download, or forget a file of your own", "name")

    setup = _command(commands, "setup", _setup, "install, resume, update or repair the backend")
    setup.add_argument("--build", default=builds.AUTO, choices=[builds.AUTO, *builds.builds()], help="of PyTorch")
    setup.add_argument("--remove", action="store_true", help="delete the backend, and keep the models")
    for parser in (get, setup):
        parser.add_argument("-y", "--yes", action="store_true", help="accept the licences, and download without asking")
    _command(commands, "doctor", _doctor, "print a report on the installation")


def _command(commands: Any, name: str, run: object, help: str, argument: str | None = None) -> Any:
    parser = commands.add_parser(name, help=help, description=help)
    parser.set_defaults(run=run)
    if argument:
        parser.add_argument(argument, metavar=argument.upper())
    return parser


def _list() -> None:
    library.meet_device()
    rows = [("NAME", "STATUS", "SIZE", "MEMORY", "LICENCE OR FILE")]
    for entry in library.entries():
        rows.append((entry.name, entry.status, entry.size, entry.memory, entry.path or ", ".join(entry.licences)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    if last_device():
        print("\n" + "\n  ".join(str(recommended := library.recommended()).splitlines()))
        if recommended.download_megabytes:
            print(f"To download them all, run `gesso models get {library.RECOMMENDED}`.")


def _get(name: str, yes: bool) -> None:
    if name == library.RECOMMENDED or library.lacking(name):
        interpreter()
        library.meet_device()
    if library.lacking(name):
        question = "Accept the licence and download?" if library.terms(name) else "Download?"
        _confirm("\n  ".join(library.offer(name)), yes, question)
    print(wait_for(Task(library.download(name, accept_licence=True))))


def _add(path: str) -> None:
    print(wait_for(Task(library.add(path))))


def _remove(name: str) -> None:
    print(library.remove(name))


def _setup(build: str, remove: bool, yes: bool) -> None:
    if remove:
        print(wait_for(Task(installing.remove())))
        return
    if python := outside_interpreter():
        print(f"This command paints with {python}. The environment that it sets up is for the extension.")
    plan = installing.plan(build)
    plan.require_no_warning()
    _confirm(str(plan), yes)
    print(wait_for(Task(installing.set_up(plan))))


def _doctor() -> int:
    blender = "no bpy module"
    with suppress(metadata.PackageNotFoundError):
        blender = f"bpy {metadata.version('bpy')}"
    print(report := wait_for(Task(doctor.examine(blender))))
    return int(report.text != doctor.HEALTHY)


def _confirm(offer: str, yes: bool, question: str = "Download?") -> None:
    print(offer)
    if yes:
        return
    try:
        answer = input(f"{question} [y/N] ")
    except EOFError:
        print(file=sys.stderr)
        answer = ""
    if answer.strip().lower() not in ("y", "yes"):
        raise GessoError(Code.CANCELLED, "Nothing was downloaded.", "Answer y, or pass --yes.")
