"""Curves to draw a town with, and a look at the result."""

import bpy
import numpy as np
from mathutils import Vector

from gesso.features.town import record


def curve(name, points, closed=False, kind="POLY"):
    data = bpy.data.curves.new(name, "CURVE")
    spline = data.splines.new(kind)
    spline.points.add(len(points) - 1)
    spline.points.foreach_set("co", np.column_stack([points, np.zeros(len(points)), np.ones(len(points))]).ravel())
    spline.use_cyclic_u, spline.use_endpoint_u = closed, True
    bpy.context.scene.collection.objects.link(obj := bpy.data.objects.new(name, data))
    return obj


def classes_under(points):
    """What a ray from above meets at each."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    hits = (bpy.context.scene.ray_cast(depsgraph, Vector((x, y, 500)), Vector((0, 0, -1)))[4] for x, y in points)
    return [hit and hit.get(record.CLASS) for hit in hits]
