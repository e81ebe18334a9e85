"""BiRefNet as a `BackgroundRemover`, by ONNX Runtime."""

import numpy as np
import torch
from PIL import Image

from gesso_backend.core.errors import Code, GessoError, summary
from gesso_backend.core.registry.model import Model
from gesso_backend.images.colour import imagenet_normalised
from gesso_backend.runtime.offload import LoadedModel

_SIZE = 1024  # fixed by the graph


class BiRefNet(LoadedModel):
    def __init__(self, model: Model, *_: object) -> None:
        import onnxruntime  # on first use, so that a system on which it cannot load loses photographs alone

        super().__init__([], torch.device("cpu"))
        onnxruntime.disable_telemetry_events()
        options, file = onnxruntime.SessionOptions(), model.paths()["base"] / "onnx/model.onnx"
        options.enable_cpu_mem_arena = False  # which would double the peak
        try:
            self._session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # its errors share no other base
            cause = f"{model.label} is damaged ({summary(error)})."
            raise GessoError(Code.MODEL, cause, "Download it again.") from error

    def remove_background(self, picture: Image.Image) -> Image.Image:
        square = np.array(picture.convert("RGB").resize((_SIZE, _SIZE), Image.Resampling.BILINEAR))
        pixels = imagenet_normalised(torch.from_numpy(square).permute(2, 0, 1)[None] / 255)
        logits = self._session.run(None, {self._session.get_inputs()[0].name: pixels.contiguous().numpy()})[-1]
        self.reporter.check_cancelled()
        alpha = (255 * torch.from_numpy(logits[0, 0]).sigmoid()).round().byte().numpy()
        return Image.fromarray(alpha).resize(picture.size, Image.Resampling.BILINEAR)
