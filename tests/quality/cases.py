import pytest


def slow(*cases):
    return [pytest.param(*(case if isinstance(case, tuple) else [case]), marks=pytest.mark.slow) for case in cases]


def on(*cases, also=()):
    """Runs a check on each `asset`, by its file's name. With `also`, a case has those further arguments."""
    return pytest.mark.parametrize(",".join(["asset", *also]), cases, indirect=["asset"])
