"""Splats as Blender's data: a point cloud where Blender draws those, and before that a mesh of vertices.

Both have the attributes that Blender gives its own splats, so either is read the same way.
"""

from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Object

from gesso.scene.geometry import meshes
from gesso.scene.splats import fallback
from gesso_backend.core.data import Floats
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.splats import harmonics, quaternions
from gesso_backend.core.splats.cloud import Splats

_LAYOUTS = {
    "FLOAT_VECTOR": ("vector", 3),
    "QUATERNION": ("value", 4),
    "FLOAT4": ("vector", 4),
    "FLOAT_COLOR": ("color", 4),
}
_THINNEST = 0.01  # of a splat's width. Blender's rays miss much thinner ones, most of all where they share a plane
_TRUE_SCALE = "gesso_scale"  # the attribute with the scales before any were thickened


def is_native() -> bool:
    return "type" in bpy.types.PointCloud.bl_rna.properties


def holds(obj: Object) -> bool:
    return obj.type in ("MESH", "POINTCLOUD") and fallback.BASE in obj.data.attributes


def new(name: str, splats: Splats) -> ID:
    """An object that has it needs `show`."""
    if is_native():
        data = bpy.data.pointclouds.new(name)
        data.resize(len(splats))
        data.type = "GAUSSIAN_SPLAT"
    else:
        data = bpy.data.meshes.new(name)
        data.vertices.add(len(splats))
    _put(data, "position", "FLOAT_VECTOR", splats.means)
    _put(data, "scale", "FLOAT_VECTOR", drawn := _thickened(splats.scales))
    if (drawn != splats.scales).any():
        _put(data, _TRUE_SCALE, "FLOAT_VECTOR", splats.scales)
    _put(data, "rotation", "QUATERNION", splats.rotations)
    base = np.column_stack([splats.sh_coeffs[:, 0], splats.opacities])
    _put(data, fallback.BASE, "FLOAT4" if is_native() else "FLOAT_COLOR", base)
    for index in range(1, splats.sh_coeffs.shape[1]):
        _put(data, _further(index), "FLOAT_VECTOR", splats.sh_coeffs[:, index])
    data.update_tag()
    return data


def show(obj: Object) -> None:
    if obj.type == "MESH":
        fallback.add_modifier(obj)


def count(obj: Object) -> int:
    return len(obj.data.attributes[fallback.BASE].data)


def read(obj: Object) -> Splats:
    """In the object's own space. A point cloud's modifiers count; a mesh's only draw it."""
    data = obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data if obj.type == "POINTCLOUD" else obj.data
    base = _get(obj, data, fallback.BASE, 4)
    kept = max(each for each in harmonics.COUNTS if all(_further(index) in data.attributes for index in range(1, each)))
    coefficients = np.empty((len(base), kept, 3), np.float32)
    coefficients[:, 0] = base[:, :3]
    for index in range(1, kept):
        coefficients[:, index] = _get(obj, data, _further(index), 3)
    with np.errstate(invalid="ignore"):
        rotations = quaternions.normalised(_get(obj, data, "rotation", 4))
    scales = np.abs(_get(obj, data, "scale", 3))
    if _TRUE_SCALE in data.attributes:
        true = _get(obj, data, _TRUE_SCALE, 3)
        unedited = (_thickened(true) == scales).all(1, keepdims=True)
        scales = np.abs(np.where(unedited, true, scales))
    splats = Splats(_get(obj, data, "position", 3), scales, rotations, base[:, 3].clip(0, 1), coefficients)
    return splats if (finite := splats.finite_mask()).all() else splats[finite]  # the others are not drawn either


def _thickened(scales: Floats) -> Floats:
    x, y, z = (sizes := np.abs(scales)).T
    widths = np.maximum(np.minimum(x, y), np.minimum(np.maximum(x, y), z))  # the middle one of the three
    return np.maximum(sizes, np.float32(_THINNEST) * widths[:, None])


def _further(index: int) -> str:
    return f"radiance:sh_{index - 1}"


def _put(data: Any, name: str, kind: str, values: Floats) -> None:
    attribute = data.attributes.get(name) or data.attributes.new(name, kind, "POINT")
    attribute.data.foreach_set(_LAYOUTS[kind][0], np.ascontiguousarray(values).ravel())


def _get(obj: Object, data: Any, name: str, width: int) -> Floats:
    attribute = data.attributes.get(name)
    key, found = _LAYOUTS.get(attribute.data_type, ("", 0)) if attribute and attribute.domain == "POINT" else ("", 0)
    if found != width:
        cause = f'The splats of "{obj.name}" lack the attribute {name}, or it is of another kind.'
        raise GessoError(Code.INPUT, cause, "Undo the edit, or turn off the modifier, that changed it.")
    return meshes.values(attribute.data, key, np.float32, width)
