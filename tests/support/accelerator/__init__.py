"""A simulated GPU. It computes on the processor, says that it is CUDA, Metal or XPU, and refuses what those refuse.

    with simulated("mps") as gpu:
        ...

It knows where tensors are, and how many bytes and waits they cost. It does not know which kernels a real GPU has, how
they round, or what scratch memory they take.
"""

from contextlib import ExitStack, contextmanager
from unittest import mock

from torch.overrides import _get_current_function_mode, _pop_mode_temporarily

from tests.support.accelerator.driver import patches
from tests.support.accelerator.mode import Accelerator, Card

__all__ = ["Accelerator", "Card", "running", "simulated"]


def simulated(kind="cuda", *cards):
    return running(Accelerator(kind, list(cards) or [Card()]))


@contextmanager
def running(accelerator):
    """On this thread. The same accelerator can run again later, with the tensors that it holds."""
    with ExitStack() as stack:
        if isinstance(_get_current_function_mode(), Accelerator):  # the plugin's, which gives way
            stack.enter_context(_pop_mode_temporarily())
        # transformers would otherwise load weights on threads of its own.
        stack.enter_context(mock.patch.dict("os.environ", GESSO_DEVICE="", HF_DEACTIVATE_ASYNC_LOAD="1"))
        for name, replacement in patches(accelerator).items():
            stack.enter_context(mock.patch(name, replacement))
        yield stack.enter_context(accelerator)
