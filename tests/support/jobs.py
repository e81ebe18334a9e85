"""Small jobs for a backend process."""

from gesso_backend.core.messages import Done, Failed
from gesso_backend.features.texture.spec import TextureOptions, TextureRequest
from tests.support import shapes
from tests.support.waiting import until


def request(prompt, previews=False):
    steps = 150 if prompt == "endless" else 2
    return TextureRequest(shapes.wall(), TextureOptions(prompt, size=64, views=6, steps=steps, refine=False), previews)


def events_of(backend, prompt, previews=False):
    _, events = backend.submit(request(prompt, previews))
    until(lambda: events and isinstance(events[-1], Done | Failed), backend)
    return list(events)
