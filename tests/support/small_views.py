"""Jobs that take the same paths as at full size, in a small part of the time."""

from dataclasses import replace

from gesso_backend.core.registry.manifest import manifest
from gesso_backend.models.marigold import pipeline as marigold
from gesso_backend.texturing import view_planning


def shrink_views(monkeypatch):
    """Every painter and the estimator work at 64 pixels and take 4 steps, and few cameras are surveyed."""
    for name, listing in manifest().models.items():
        if listing.settings:
            settings = replace(listing.settings, view_size=64, steps=4)
            monkeypatch.setitem(manifest().models, name, replace(listing, settings=settings))
    monkeypatch.setattr(marigold, "SIZE", 64)
    monkeypatch.setattr(view_planning, "_CANDIDATES", 12)
