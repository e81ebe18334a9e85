import time

import psutil
import pytest


def until(condition, backend=None):
    for _ in range(12_000):
        if backend:
            backend.poll()
        if found := condition():
            return found
        time.sleep(0.01)
    pytest.fail("it never happened")


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
