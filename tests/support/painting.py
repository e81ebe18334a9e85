"""Jobs run in this process, with the real models."""

import io
from unittest import mock

import numpy as np
from PIL import Image

from gesso_backend.core.progress import Reporter
from gesso_backend.features.texture import run as texture
from gesso_backend.features.texture.spec import TextureOptions, TextureRequest
from gesso_backend.texturing.planning import outside
from tests.support import shapes


def paint(models, prompt="red brick", reporter=None, candidates=8, given=None, **options):
    """`given` goes into the request. Surveying the usual number of candidate cameras would take most of the time."""
    options = TextureOptions(prompt, **{"size": 64, "views": 2, "steps": 3, "refine": False} | options)
    with mock.patch.object(outside, "_CANDIDATES", candidates):
        return texture.run(
            TextureRequest(shapes.ball(), options, previews=True, **given or {}), models, reporter or Reporter()
        )


def texels(result):
    return np.array(Image.open(io.BytesIO(result.tiles[0]["colour"])), float)
