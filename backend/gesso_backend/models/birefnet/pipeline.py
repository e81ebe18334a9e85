"""BiRefNet, which cuts the object out of a photograph."""

import numpy as np
import torch
from PIL import Image

from gesso_backend.core.errors import Code, GessoError, summary
from gesso_backend.core.registry import catalogue, sculptors
from gesso_backend.images.colour import imagenet_normalised

_SIZE = 1024  # fixed by the graph


def remove_background(picture: Image.Image) -> Image.Image:
    """The object's alpha, at the picture's size."""
    import onnxruntime  # on first use, so that a system on which it cannot load loses photographs alone

    if not (model := catalogue.model(sculptors.BACKGROUND_REMOVER)).installed:
        cause = f"The picture has no plain background, and {model.label}, which removes others, is not installed."
        raise GessoError(Code.MODEL, cause, f"Download {model.name} in Gesso's preferences, or cut the object out.")
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.enable_cpu_mem_arena = False  # which would double the peak
    try:
        session = onnxruntime.InferenceSession(
            model.paths()["base"] / "onnx/model.onnx", options, providers=["CPUExecutionProvider"]
        )
    except Exception as error:  # its errors share no other base
        raise GessoError(Code.MODEL, f"{model.label} is damaged ({summary(error)}).", "Download it again.") from error
    square = np.array(picture.convert("RGB").resize((_SIZE, _SIZE), Image.Resampling.BILINEAR))
    pixels = imagenet_normalised(torch.from_numpy(square).permute(2, 0, 1)[None] / 255)
    logits = session.run(None, {session.get_inputs()[0].name: pixels.contiguous().numpy()})[-1]
    alpha = (255 * torch.from_numpy(logits[0, 0]).sigmoid()).round().byte().numpy()
    return Image.fromarray(alpha).resize(picture.size, Image.Resampling.BILINEAR)
