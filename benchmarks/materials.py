"""Whether materials have a seam or lines, how much detail their further passes add, and how long they take."""

import io
import tempfile
import time
from dataclasses import replace
from typing import Any
from unittest import mock

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.ndimage import gaussian_filter

from gesso_backend.core.data import COLOUR, InputImage
from gesso_backend.core.progress import Reporter
from gesso_backend.core.registry import catalogue
from gesso_backend.core.registry.manifest import manifest
from gesso_backend.features.material import maps, run
from gesso_backend.features.material.spec import MaterialOptions, MaterialRequest, MaterialResult
from gesso_backend.runtime.model_cache import ModelCache
from tests.support import own_models, random_models

Texels = NDArray[np.float64]  # (size, size, channels), from 0 to 255

LARGE = ("sd15", "sdxl", "sdxl-fast")
_PROMPTS = ("cobblestone", "brick", "planks", "mossy stone", "marble", "rusty metal")
_RANDOM_VIEW = 128  # pixels


def install_small(name: str) -> None:
    """One of the `LARGE` models, with small random weights."""
    model = catalogue.model(name)
    if not catalogue.model(family := model.family.name).installed:
        random_models.install_small(family)
    for source in (source for source in model.sources if source is model.parts.get("lora")):
        own_models.save_lora(family, source.own_folder / source.files[0])


def make(models: ModelCache, prompt: str, photograph: bytes = b"", **options: Any) -> MaterialResult:
    given = InputImage("photo.png", photograph) if photograph else None
    options = {"model": "starter", "seed": 1, **options}
    chosen = MaterialOptions(prompt, (given.name,) if given else (), **options)
    return run.run(MaterialRequest(chosen, given), models, Reporter())


def texels(result: MaterialResult, name: str = COLOUR) -> Texels:
    return np.atleast_3d(np.array(Image.open(io.BytesIO(result.maps[name])), float))


def line_ratios(picture: Texels) -> NDArray[np.float64]:
    """(2 axes, size): the mean difference across each line between texels, over that of all but the first, the wrap."""
    steps = np.stack([np.abs(picture - np.roll(picture, 1, axis)).mean((1 - axis, 2)) for axis in (0, 1)])
    return steps / steps[:, 1:].mean(1, keepdims=True).clip(1e-9)


def seam(result: MaterialResult) -> float:
    """The highest ratio at the wrap, of all maps and both axes."""
    return max(line_ratios(texels(result, name))[:, 0].max() for name in result.maps)


def grain(picture: Texels) -> float:
    """The deviation of what a blur of one texel removes."""
    return float((picture - gaussian_filter(picture, (1, 1, 0), mode="wrap")).std())


def enlarged(picture: Texels, size: int) -> Texels:
    return np.array(Image.fromarray(picture.astype(np.uint8)).resize((size, size), Image.Resampling.LANCZOS), float)


def _measured(models: ModelCache, prompt: str, **options: Any) -> Texels:
    with mock.patch.object(maps, "with_quiet_edges", wraps=maps.with_quiet_edges) as rolling:
        start, result = time.process_time(), make(models, prompt, **options)
        seconds, before = time.process_time() - start, rolling.call_args.args[0].values()
    unrolled = max(line_ratios(each.permute(1, 2, 0).double().numpy())[:, 0].max() for each in before)
    print(f"{prompt:12} {options}: seam {seam(result):.2f}, unrolled {unrolled:.2f}, {seconds:.1f} s", flush=True)
    return texels(result)


def main() -> None:
    with tempfile.TemporaryDirectory() as home, mock.patch.dict("os.environ", GESSO_HOME=home):
        make(models := ModelCache(), "marble", size=64, steps=1)  # which loads it
        for prompt in _PROMPTS:
            small, large = (_measured(models, prompt, size=size) for size in (256, 1024))
            print(f"{prompt:12} grain against an enlargement: {grain(large) / grain(enlarged(small, 1024)):.2f}")
        for name in LARGE:
            install_small(name)
            spec = manifest().models[name]
            assert spec.settings
            shrunk = replace(spec, settings=replace(spec.settings, view_size=_RANDOM_VIEW))
            with mock.patch.dict(manifest().models, {name: shrunk}):
                for size in (100, 128, 300):
                    _measured(models, _PROMPTS[0], model=name, size=size)
