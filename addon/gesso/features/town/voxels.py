"""A town's plan as class voxels of 1 m, in a .npz file."""

import zipfile
from pathlib import Path

import numpy as np

from gesso_backend.core.towns.areas import TownPlan
from gesso_backend.core.towns.ground_plans import BUILDING, CLASSES


def write_voxels(plan: TownPlan, path: Path) -> None:
    """`voxels` is (z, y, x), with 0 for air. It is written a layer at a time, since the whole may take gigabytes."""
    classes, heights = plan.classes[::-1], plan.heights[::-1]
    origin = plan.area.west, plan.area.south, -1  # of the first voxel's lowest corner: layer 0 is the ground
    np.savez_compressed(path, classes=("air", *CLASSES), origin=origin, plan=classes + 1, heights=heights)
    header = {"descr": "|u1", "fortran_order": False, "shape": (int(heights.max()) + 1, *classes.shape)}
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as file,
        file.open("voxels.npy", "w", force_zip64=True) as array,
    ):
        np.lib.format.write_array_header_1_0(array, header)  # type: ignore[no-untyped-call]
        array.write((classes + 1).tobytes())
        for z in range(int(heights.max())):
            array.write(((heights > z) * np.uint8(BUILDING + 1)).tobytes())
