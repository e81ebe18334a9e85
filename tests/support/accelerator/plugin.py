"""`pytest -p tests.support.accelerator.plugin --simulate cuda` runs the tests' own process on a simulated GPU."""

from contextlib import ExitStack

from tests.support.accelerator import simulated


def pytest_addoption(parser):
    parser.addoption("--simulate", choices=["cuda", "mps", "xpu"], default="cuda", help="the kind of GPU")


def pytest_configure(config):
    stack = ExitStack()
    stack.enter_context(simulated(config.getoption("simulate")))
    config.add_cleanup(stack.close)
