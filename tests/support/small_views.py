"""Jobs that take the same paths as at full size, in a small part of the time."""

from dataclasses import replace

from gesso_backend.core.registry.families import SamplingDefaults
from gesso_backend.core.registry.manifest import manifest
from gesso_backend.models.marigold import pipeline as marigold
from gesso_backend.texturing.planning import outside


def shrink_views(monkeypatch):
    """Every image model and the estimator work at 64 pixels and take 4 steps, and few cameras are surveyed."""
    for name, spec in manifest().models.items():
        if isinstance(spec.settings, SamplingDefaults):
            settings = replace(spec.settings, view_size=64, steps=4)
            monkeypatch.setitem(manifest().models, name, replace(spec, settings=settings))
    monkeypatch.setattr(marigold, "SIZE", 64)
    monkeypatch.setattr(outside, "_CANDIDATES", 12)
