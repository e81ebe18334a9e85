"""What the artist has drawn, as cells that the model must keep."""

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image

from gesso_backend.core.data import Bytes, InputImage
from gesso_backend.core.towns.areas import TownArea
from gesso_backend.core.towns.ground_plans import BRIDGE, GRASS, GROUND, ROAD, UNDECIDED, WATER
from gesso_backend.features.town.outlines import cells_in
from gesso_backend.features.town.spec import MARKS, DrawnCurves
from gesso_backend.images.image_files import read_input_image

# By whether red, green and blue are bright: black, blue, green, cyan, red, magenta, yellow and white.
_CLASS_OF_COLOUR = np.array([ROAD, WATER, GRASS, WATER, GROUND, GROUND, UNDECIDED, UNDECIDED], np.uint8)


def drawn_classes(area: TownArea, picture: InputImage | None, curves: DrawnCurves | None) -> Bytes:
    """A map of the area, undecided where nothing is drawn. An area to keep out of is bare ground."""
    classes = _of_picture(picture, area) if picture else np.full(area.shape, UNDECIDED, np.uint8)
    if not curves:
        return classes
    classes[_covered(curves, "keep out", area)] = GROUND
    classes[_covered(curves, "water", area)] = WATER
    roads = _covered(curves, "road", area)
    classes[roads] = np.where(classes[roads] == WATER, BRIDGE, ROAD)
    return classes


def _of_picture(picture: InputImage, area: TownArea) -> Bytes:
    rgba = read_input_image(picture)
    on_white = Image.alpha_composite(Image.new("RGBA", rgba.size, "white"), rgba).convert("RGB")
    is_bright = np.asarray(on_white.resize(area.shape[::-1], Image.Resampling.BILINEAR)) > 127
    return _CLASS_OF_COLOUR[is_bright @ np.array([4, 2, 1], np.uint8)]


def _covered(curves: DrawnCurves, mark: str, area: TownArea) -> NDArray[np.bool_]:
    """A road runs along its curves. The other marks fill those that are closed, and run along the rest."""
    chosen = curves.marks == MARKS.index(mark)
    lines, widths = shapely.linestrings(curves.segments[chosen].astype(float)), curves.widths[chosen]
    filled = shapely.Polygon()
    if mark != "road":
        filled = shapely.union_all(shapely.get_parts(shapely.polygonize(lines)))
    is_open = ~shapely.covered_by(lines, filled.buffer(0.01))
    return cells_in([filled, *shapely.buffer(lines[is_open], widths[is_open] / 2)], area)
