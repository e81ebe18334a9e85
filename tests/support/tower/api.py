from tests.support.tower.feature import FEATURE

__all__ = ["tower"]


def tower(*, wait=True, recipe=None, **options):
    return FEATURE.call([], recipe, options, wait)
