"""The extension's entry point. Gesso itself is in the wheel beside this file, so that `import gesso` works anywhere."""

import sys


def register() -> None:
    from gesso import ui

    ui.register(__name__)


def unregister() -> None:
    from gesso import ui

    ui.unregister()
    # Or an upgrade would run old and new code together.
    for name in [name for name in sys.modules if name.partition(".")[0] in ("gesso", "gesso_backend")]:
        del sys.modules[name]
