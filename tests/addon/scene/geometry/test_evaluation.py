import bpy
import numpy as np
import pytest

from gesso.scene.geometry import evaluation, meshes


@pytest.mark.parametrize("shading", ["flat", "smooth", "sharp edges", "custom"])
def test_the_arrays_are_what_blender_gives_one_by_one(shading):
    bpy.ops.mesh.primitive_monkey_add()
    mesh = bpy.context.object.data
    if shading != "flat":
        mesh.shade_smooth()
    if shading == "sharp edges":
        mesh.set_sharp_from_angle(angle=0.5)
    if shading == "custom":
        mesh.normals_split_custom_set_from_vertices([(0, 0.6, 0.8)] * len(mesh.vertices))
    surface = evaluation.read_evaluated(bpy.context.object)
    assert np.allclose(surface.normals, [each.vector for each in mesh.corner_normals], atol=1e-5)
    assert surface.corners.tolist() == [list(each.loops) for each in mesh.loop_triangles]
    assert meshes.face_sizes(mesh).tolist() == [each.loop_total for each in mesh.polygons]


def test_a_mesh_with_no_faces_has_no_sizes():
    assert meshes.face_sizes(bpy.data.meshes.new("Empty")).tolist() == []
