"""The really trained starter, with all its steps, in a small part of the time."""

from dataclasses import replace

from gesso_backend.core.registry.manifest import manifest
from gesso_backend.texturing.planning import outside

START_UP = f"import pytest, {__name__} as small; small.shrink(pytest.MonkeyPatch())"


def shrink(monkeypatch, view_size=64):
    """Its views are small, and few cameras are surveyed."""
    spec = manifest().models["starter"]
    settings = replace(spec.settings, view_size=view_size)
    monkeypatch.setitem(manifest().models, "starter", replace(spec, settings=settings))
    monkeypatch.setattr(outside, "_CANDIDATES", 12)
