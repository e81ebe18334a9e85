import pytest

from gesso import cli
from gesso_backend.core.device import Device


@pytest.fixture
def command(home, capsys):
    """Runs `gesso ...` on a machine with a known card, and returns its exit status and all that it printed."""
    Device("cuda", "A card", 8, 2).remember()

    def run(*arguments):
        status = cli.main(list(map(str, arguments)))
        return status, "".join(capsys.readouterr())

    return run
