"""Building and inspecting Blender scenes."""

import hashlib
import io

import bpy
import numpy as np
import pytest
from PIL import Image

import gesso
from gesso.scene.geometry import evaluation, meshes
from gesso.scene.images.pixels import tile_file
from gesso.scene.shading import materials
from tests.support.generated_shapes import is_closed, volume


def reset():
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)


def add(kind="cube", name=None, material=None, **options):
    getattr(bpy.ops.mesh, f"primitive_{kind}_add")(**options)
    obj = bpy.context.object
    obj.name = name or obj.name
    if material:
        obj.data.materials.append(material)
    return obj


def add_camera(location, degrees, **settings):
    camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    bpy.context.scene.collection.objects.link(camera)
    camera.location, camera.rotation_euler = location, np.radians(degrees)
    for name, value in settings.items():
        setattr(camera.data, name, value)
    return camera


def from_arrays(mesh, name="Shape"):
    data = bpy.data.meshes.new(name)
    data.from_pydata(mesh.positions.tolist(), [], mesh.triangles.tolist())
    obj = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(obj)
    return obj


def textured(name, image, into="Base Color"):
    material = materials.new_material(name)
    node = material.node_tree.nodes.new("ShaderNodeTexImage")
    node.image = image
    material.node_tree.links.new(node.outputs["Color"], shader(material).inputs[into])
    return material


def noise_image(path, width=64, height=64, **options):
    """An artist's file, loaded."""
    texels = np.random.default_rng(0).integers(0, 256, (height, width, 3 if path.suffix == ".jpg" else 4), np.uint8)
    Image.fromarray(texels).save(path, **options)
    return bpy.data.images.load(str(path))


def select_faces(obj, condition):
    for face in obj.data.polygons:
        face.select = bool(condition(face.center))


def paint(objects, prompt="red", **options):
    """Small and quick."""
    return gesso.texture(objects, prompt, **{"size": 128, "views": 6, "refine": False, "seed": 1} | options)


def transform_uvs(obj, function):
    layer = obj.data.uv_layers[0]
    layer.uv.foreach_set("vector", function(meshes.uv_maps(obj.data)[layer.name]).astype(np.float32).ravel())
    obj.data.update()


def shader(material):
    return next(node for node in material.node_tree.nodes if node.type == "BSDF_PRINCIPLED")


def pixels(image, mode="RGB", tile=0):
    """(height, width, 3) bytes, row 0 at v = 0."""
    return np.array(Image.open(io.BytesIO(tile_file(image, tile))).convert(mode))[::-1]


def surface_colours(obj, count=5000, mode="RGB"):
    """Random points on the evaluated object, and the texel that its material shows at each: (count, 3) both."""
    surface, random = evaluation.read_evaluated(obj), np.random.default_rng(0)
    areas = surface.areas
    triangles = random.choice(len(areas), count, p=areas / areas.sum())
    weights = random.dirichlet(np.ones(3), count)[..., None]
    colours = np.zeros((count, len(mode)), int)
    for slot in np.unique(surface.slots[triangles]):
        image, uv_map = materials.colour_source(obj.material_slots[slot].material)
        uvs = (surface.uv_maps[uv_map][surface.corners[triangles]] * weights).sum(1)
        tiles = (1001 + np.floor(uvs) @ (1, 10)).astype(int) * (image.source == "TILED")
        for tile in np.unique(tiles[surface.slots[triangles] == slot]):
            texels, own = pixels(image, mode, tile), (surface.slots[triangles] == slot) & (tiles == tile)
            columns, rows = (uvs[own] % 1 * texels.shape[1::-1]).astype(int).T
            colours[own] = texels[rows, columns]
    return (surface.positions[surface.vertices[triangles]] * weights).sum(1), colours


def colour(obj):
    return tuple(np.median(surface_colours(obj, 500)[1], axis=0).astype(int).tolist())


def artists_data(obj):
    """What no job may change."""
    mesh = obj.data
    keys = mesh.shape_keys.key_blocks if mesh.shape_keys else ()
    return {
        "geometry": _digest(meshes.positions(mesh), meshes.corner_vertices(mesh), meshes.face_slots(mesh, 999)),
        "transform": _digest(np.array(obj.matrix_basis)),
        "modifiers": [(modifier.name, modifier.type) for modifier in obj.modifiers],
        "shape keys": [_digest(meshes.values(key.data, "co", np.float32, 3)) for key in keys],
        "weights": [[(each.group, each.weight) for each in vertex.groups] for vertex in mesh.vertices[:500]],
        "selected": obj.select_get(),
        **{f"UV {name}": _digest(uvs) for name, uvs in meshes.uv_maps(mesh).items()},
    }


def state():
    """The whole file, near enough, for "the scene is as it was"."""
    kinds = ("objects", "meshes", "materials", "images", "shape_keys", "collections", "pointclouds", "node_groups")
    trees = {material.name: material.node_tree for material in bpy.data.materials if material.node_tree}
    objects = [obj for obj in bpy.data.objects if obj.type == "MESH"]
    return {
        "names": {kind: sorted(getattr(bpy.data, kind).keys()) for kind in kinds},
        "nodes": {name: sorted(tree.nodes.keys()) for name, tree in trees.items()},
        "links": {
            name: sorted((x.from_node.name, x.to_socket.name) for x in tree.links) for name, tree in trees.items()
        },
        "slots": {obj.name: [(slot.link, slot.name) for slot in obj.material_slots] for obj in objects},
        "data": {obj.name: artists_data(obj) for obj in objects},
    }


def _digest(*arrays):
    return hashlib.sha1(b"".join(array.tobytes() for array in arrays)).hexdigest()


RED, BLUE = (204, 26, 26), (26, 26, 204)


def near(expected):
    return pytest.approx(expected, abs=1)


def assert_game_ready(obj, budget):
    """Returns its triangles."""
    surface = evaluation.read_base(obj)
    assert len(surface.vertices) <= budget
    assert is_closed(surface.vertices)
    assert volume(surface.positions, surface.vertices) > 0
    local, uvs = meshes.positions(obj.data), surface.uv_maps[None]
    assert [*(local.min(0) + local.max(0))[:2], local[:, 2].min()] == pytest.approx([0, 0, 0], abs=1e-5)
    assert 0 <= uvs.min() < uvs.max() <= 1
    material = obj.data.materials[0]
    assert all(shader(material).inputs[name].links for name in ("Base Color", "Normal"))
    assert [bool(image.packed_file) for image in materials.images_in(material)] == [True, True]
    return surface
