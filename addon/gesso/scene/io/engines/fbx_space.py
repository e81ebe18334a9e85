"""Changing an FBX file's unit and up axis in its data.

Blender's exporter does it with a transform on the root, which engines then show as a scale of 100 or a turn of 90°,
and which spoils a skeleton's physics and root motion.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gesso.scene.io.formats.fbx_tree import Element, Tree

_Y_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], float)  # from Blender's axes
_Y_UP_AXES = {b"UpAxis": 1, b"FrontAxis": 2, b"FrontAxisSign": 1}
_XZY = 1  # the order of Euler angles that XYZ becomes with those axes
_POINTS, _DIRECTIONS = (b"Vertices",), (b"Normals", b"Tangents", b"Binormals")
_MATRICES = (b"Matrix", b"Transform", b"TransformLink", b"TransformAssociateModel")
_CHANNELS = (b"d|X", b"d|Y", b"d|Z")


def convert(tree: Tree, centimetres: float, y_up: bool) -> None:
    """From a file in Blender's axes, to one whose unit has so many centimetres."""
    settings, turn = tree.root.child(b"GlobalSettings"), _Y_UP if y_up else np.eye(3)
    change = turn * settings.property_values(b"UnitScaleFactor")[0] / centimetres
    for name in (b"UnitScaleFactor", b"OriginalUnitScaleFactor"):
        settings.put_property(name, b"double", "D", float(centimetres))
    for name, value in _Y_UP_AXES.items() if y_up else ():
        settings.put_property(name, b"int", "I", value)

    (whole := np.eye(4))[:3, :3] = change
    for each in _descendants(tree.root.child(b"Objects")):
        if each.tag in _POINTS + _DIRECTIONS:
            each.values[0] = (np.reshape(each.values[0], (-1, 3)) @ (change if each.tag in _POINTS else turn).T).ravel()
        elif each.tag in _MATRICES:  # which are stored by columns
            each.values[0] = (whole @ np.reshape(each.values[0], (4, 4)).T @ np.linalg.inv(whole)).T.ravel()

    # Euler angles turn as a vector does, if their order changes along with the axes.
    changes = {b"Lcl Translation": change, b"Lcl Rotation": turn, b"Lcl Scaling": np.abs(turn)}
    for model in tree.of_class(b"Model"):
        for name, matrix in changes.items():
            if values := model.property_values(name):
                model.put_property(name, name, "DDD", *(matrix @ values).tolist(), flags=b"A")
        if y_up:
            model.put_property(b"RotationActive", b"bool", "I", 1)
            model.put_property(b"RotationOrder", b"enum", "I", _XZY)
    driven = {node: link.values[-1] for link, node, _ in tree.links(b"AnimationCurveNode", b"Model")}
    _convert_curves(tree, {node: changes[name] for node, name in driven.items() if name in changes})


def _convert_curves(tree: Tree, changes: dict[Element, Any]) -> None:
    """changes: a matrix for each curve node. Each moves a channel to one other, so the keys' times stay."""
    for node, matrix in changes.items():
        defaults = [(node.property_values(name) or [0.0])[0] for name in _CHANNELS]
        for name, value in zip(_CHANNELS, (matrix @ defaults).tolist(), strict=True):
            node.put_property(name, b"Number", "D", value, flags=b"A")
    for link, curve, node in tree.links(b"AnimationCurve", b"AnimationCurveNode"):
        if node in changes:
            column = changes[node][:, _CHANNELS.index(link.values[-1])]
            link.values[-1], factor = _CHANNELS[np.abs(column).argmax()], float(column.sum())
            curve.put(b"KeyValueFloat", "f", np.array(curve.value(b"KeyValueFloat"), np.float32) * np.float32(factor))
            curve.put(b"Default", "D", curve.value(b"Default") * factor)


def _descendants(element: Element) -> Iterator[Element]:
    for child in element.children:
        yield child
        yield from _descendants(child)
