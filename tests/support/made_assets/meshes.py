"""Meshes with the difficulties of other people's."""

import io

import bpy
import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from gesso.scene.geometry import evaluation
from gesso.scene.shading import materials
from tests.support import scenes, shapes

# Parts


def _box(centre, half):
    return scenes.add(location=centre, scale=half)


def _blob(centre, radii):
    """Blender's own sphere has its faces in another order each time."""
    angles = np.linspace(0, np.pi, 9)
    obj = _turned(*zip(np.sin(angles), -np.cos(angles), strict=True))
    obj.location, obj.scale = centre, radii
    return obj


def _rod(start, end, radius, sides=12):
    along = np.subtract(end, start)
    turn = 0, np.arctan2(np.hypot(*along[:2]), along[2]), np.arctan2(along[1], along[0])
    place = {"location": np.add(start, end) / 2, "rotation": turn}
    return scenes.add("cylinder", radius=radius, depth=np.linalg.norm(along), vertices=sides, **place)


def _ring(centre, radius, thickness, turn=(0, 0, 0)):
    sizes = {"major_radius": radius, "minor_radius": thickness, "major_segments": 20, "minor_segments": 6}
    return scenes.add("torus", location=centre, rotation=turn, **sizes)


def _turned(*profile):
    """Of (radius, height) pairs."""
    return scenes.from_arrays(shapes.lathe(*zip(*profile, strict=True), rows=len(profile) - 1))


def _select(*objects):
    bpy.ops.object.select_all(action="DESELECT")
    for obj in objects:
        obj.select_set(True)
    bpy.context.view_layer.objects.active = objects[0]


def _joined(name, *parts):
    _select(*parts)
    obj = parts[0]
    if len(parts) > 1:
        bpy.ops.object.join()
    bpy.ops.object.transform_apply()
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.select_all(action="SELECT")
    bpy.ops.mesh.remove_doubles()
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.object.shade_smooth_by_angle(angle=0.8)
    obj.name = name
    return obj


def _modified(obj, kind, **settings):
    _select(obj)
    modifier = obj.modifiers.new(kind, kind)
    for name, value in settings.items():
        setattr(modifier, name, value)
    bpy.ops.object.modifier_apply(modifier=modifier.name)
    return obj


def _unwrapped(obj):
    """Into many islands."""
    _select(obj)
    bpy.ops.object.mode_set(mode="EDIT")
    bpy.ops.mesh.select_all(action="SELECT")
    bpy.ops.uv.smart_project(island_margin=0.01)
    bpy.ops.object.mode_set(mode="OBJECT")
    return obj


def _without_uvs(obj):
    while obj.data.uv_layers:
        obj.data.uv_layers.remove(obj.data.uv_layers[0])
    return obj


# Textures


def _noise(points, frequency):
    """Smooth, and in 0..1."""
    lattice = np.random.default_rng(0).random((32, 32, 32))
    return ndimage.map_coordinates(lattice, (points * frequency).T % 31, order=1)


def _material(name, texels):
    """Of rows of RGB or RGBA in 0..1, the top one first."""
    Image.fromarray((255 * np.clip(texels, 0, 1)).astype(np.uint8)).save(file := io.BytesIO(), "PNG", compress_level=1)
    image = bpy.data.images.new(name, 1, 1)
    image.pack(data=file.getvalue(), data_len=file.tell())
    image.source = "FILE"
    return scenes.textured(name, image)


def _palette():
    return _material("Palette", np.random.default_rng(0).random((8, 8, 3)))


def _painted(obj, colour_at, size=512, softness=0.6):
    """Unwrapped, with a texture that runs on across its seams, and is padded beyond them."""
    surface = evaluation.read_base(_unwrapped(obj))
    corners = (surface.uv_maps[None][surface.corners] * (1, -1) + (0, 1)) * size - 0.5
    draw = ImageDraw.Draw(owners := Image.new("I", (size, size), -1))
    for index, triangle in enumerate(corners.round()):
        draw.polygon(triangle.ravel().tolist(), index)
    owners = np.array(owners)
    rows, columns = np.nonzero(owners >= 0)
    to_surface = np.linalg.pinv(np.dstack([corners, np.ones((len(corners), 3))])) @ surface.positions[surface.vertices]
    points = np.einsum("pi,pij->pj", np.c_[columns, rows, np.ones(len(rows))], to_surface[owners[rows, columns]])
    (texels := np.zeros((size, size, 3)))[rows, columns] = colour_at(points)
    nearest = ndimage.distance_transform_edt(owners < 0, return_distances=False, return_indices=True)
    softened = ndimage.gaussian_filter(texels[tuple(nearest)], (softness, softness, 0))  # as a painter's edges are
    obj.data.materials.clear()
    obj.data.materials.append(_material(obj.name, softened))
    return obj


def _patches(points):
    hide = np.where(_noise(points, 3.5)[:, None] > 0.6, (0.25, 0.2, 0.2), (0.95, 0.9, 0.85))
    return np.where(points[:, 1:2] < -1.05, (0.95, 0.65, 0.6), hide)


def _staves(points):
    x, y, z = points.T
    grain = 0.6 + 0.4 * _noise(points, (60, 60, 5)) + 0.2 * _noise(points, 90)
    joints = np.arctan2(y, x) * 9 / np.pi % 1 < 0.06
    hoops = (abs(abs(z) - 0.3) < 0.06) | (abs(abs(z) - 0.75) < 0.06)
    return grain[:, None] * np.select([hoops[:, None], joints[:, None]], [0.35, 0.15], (0.55, 0.36, 0.2))


def _panels(points):
    x, y, z = points.T
    grille = (np.hypot(abs(x) - 0.55, z) < 0.28) & (y < 0) & (np.sin(110 * x) * np.sin(110 * z) > 0.2)
    lettering = (abs(x) < 0.2) & (z * 10 % 1 < 0.4) & (abs(z) < 0.4) & (_noise(points, 60) > 0.55)
    case = np.where(abs(z[:, None]) > 0.42, (0.7, 0.7, 0.72), (0.15, 0.3, 0.45))
    return np.select([grille[:, None], lettering[:, None]], [0.02, 0.95], case) + 0.06 * _noise(points, 90)[:, None]


# Meshes


def calf():
    """One closed, organic skin, with hollows between its legs and behind its ears. Its patches have hard edges."""
    parts = [_blob((0, 0.1, 0), (0.42, 0.72, 0.42)), _blob((0, -0.65, 0.45), (0.33, 0.36, 0.34))]
    parts.append(_blob((0, -0.97, 0.33), (0.25, 0.22, 0.18)))
    for side in (-1, 1):
        parts += [_rod((0.22 * side, y, -0.1), (0.28 * side, y, -0.8), 0.13) for y in (-0.3, 0.5)]
        parts.append(_blob((0.42 * side, -0.58, 0.56), (0.2, 0.07, 0.1)))
        parts.append(_rod((0.12 * side, -0.62, 0.7), (0.2 * side, -0.62, 0.98), 0.07))
    obj = _modified(_modified(_joined("Calf", *parts), "REMESH", voxel_size=0.06), "SMOOTH", iterations=3)
    bpy.ops.object.shade_smooth()
    _painted(obj, _patches)


def keg():
    """With raised hoops, sunken lids, a bung, and fine grain."""
    half = [(0.6, 0.22), (0.62, 0.24), (0.61, 0.36), (0.585, 0.38), (0.535, 0.68), (0.555, 0.7), (0.53, 0.81)]
    half += [(0.5, 0.82), (0.48, 0.9), (0.43, 0.9), (0.43, 0.8), (0, 0.8)]
    body = _turned(*((radius, -height) for radius, height in half[::-1]), (0.61, 0), *half)
    _painted(_joined("Keg", body, _rod((0, -0.5, 0), (0, -0.68, 0), 0.06)), _staves, softness=0)


def radio():
    """Hard-edged parts that cut into each other, a thin aerial and handle, and detail a few texels wide."""
    parts = [_modified(_box((0, 0, 0), (1, 0.3, 0.5)), "BEVEL", width=0.06, segments=2)]
    parts += [_rod((-0.65, 0, 0.8), (0.65, 0, 0.8), 0.04), _rod((0.85, 0.2, 0.45), (0.3, 0.2, 1.5), 0.012)]
    parts += [_box((x, -0.1, 0.52), (0.04, 0.08, 0.04)) for x in np.linspace(-0.3, 0.3, 6)]
    for side in (-1, 1):
        parts.append(_rod((0.62 * side, 0, 0.45), (0.62 * side, 0, 0.8), 0.03))
        parts.append(_ring((0.55 * side, -0.3, 0), 0.32, 0.04, (np.pi / 2, 0, 0)))
        parts.append(_rod((0.12 * side, -0.25, -0.3), (0.12 * side, -0.4, -0.3), 0.07))
    _painted(_joined("Radio", *parts), _panels, softness=0)


def tankard():
    """A deep cavity and a handle, in two flat colours, with UVs that span many tiles."""
    body = _turned((0, 0), (0.42, 0), (0.5, 0.1), (0.5, 1.3), (0.42, 1.3), (0.42, 0.16), (0, 0.1))
    bends = [(0.47, 0, 1.05), (0.85, 0, 1), (0.85, 0, 0.45), (0.47, 0, 0.3)]
    obj = _unwrapped(_joined("Tankard", body, *(_rod(*bends[index : index + 2], 0.06) for index in range(3))))
    scenes.transform_uvs(obj, lambda uvs: 19 * uvs - 9)
    for name in ("Outside", "Inside"):
        obj.data.materials.append(materials.new_material(name))
    for face in obj.data.polygons:
        face.material_index = face.center.xy.length < 0.43


def lamp():
    """Four objects that hide much of each other, each with a texture of its own: glass, in a cage, under a hood."""
    around = [(np.cos(angle), np.sin(angle)) for angle in np.arange(10) * np.pi / 5]
    bars = [_rod((0.5 * x, 0.5 * y, 0.1), (0.5 * x, 0.5 * y, 1.4), 0.04, 6) for x, y in around]
    cage = _joined("Cage", *bars, *(_ring((0, 0, z), 0.5, 0.04) for z in (0.45, 0.8)))
    hood = _joined("Hood", _turned((0, 1.5), (0.58, 1.35), (0.7, 0.85), (0.74, 0.85), (0.62, 1.4), (0, 1.65)))
    dish = _joined("Dish", _turned((0, 0), (0.66, 0), (0.7, 0.35), (0.65, 0.35), (0.6, 0.12), (0, 0.12)))
    glass = _joined("Glass", _blob((0, 0, 0.75), (0.36, 0.36, 0.5)), _rod((0, 0, 0.1), (0, 0, 0.8), 0.1))
    for obj in (cage, hood, dish, glass):
        _painted(obj, _patches, 64)
    scenes.shader(glass.active_material).inputs["Alpha"].default_value = 0.6


def glider():
    """Thin wings and open engines. Each half's UVs are flipped onto the other's."""
    parts = [_box((0.13, 0, 0), (0.13, 1, 0.15)), _box((0.7, 0.1, 0), (0.6, 0.25, 0.015))]
    parts += [_box((0.22, 0.85, 0.3), (0.015, 0.15, 0.25)), _ring((0.6, -0.1, -0.12), 0.12, 0.04, (np.pi / 2, 0, 0))]
    _modified(_painted(_joined("Glider", *parts), _patches, 64), "MIRROR")


def netting():
    """A thin, curved panel between posts, whose texture tiles and has holes."""
    panel = scenes.from_arrays(shapes.patch(lambda u, v: (np.sin(2 * u - 1), np.cos(2 * u - 1), v), 1, 8))
    posts = [_rod((np.sin(a), np.cos(a), 0), (np.sin(a), np.cos(a), 1.1), 0.03, 6) for a in (-1, 0, 1)]
    obj = _unwrapped(_joined("Netting", panel, *posts))
    scenes.transform_uvs(obj, lambda uvs: 16 * uvs - 8)
    wire = np.pad(np.zeros((10, 10, 1)), ((3, 3), (3, 3), (0, 0)), constant_values=1)
    net = _material("Net", np.dstack([np.full((16, 16, 3), 0.6), wire]))
    texture = next(node for node in net.node_tree.nodes if node.type == "TEX_IMAGE")
    net.node_tree.links.new(texture.outputs["Alpha"], scenes.shader(net).inputs["Alpha"])
    for material in (net, materials.new_material("Posts")):
        obj.data.materials.append(material)
    for face in obj.data.polygons:
        face.material_index = len(face.vertices) > 3


def hut():
    """With a porch and eaves. Each face's UVs are one point on a palette."""
    parts = [_box((0, 0, 0.5), (0.7, 0.5, 0.5)), _box((0, -0.2, 1.03), (0.85, 0.85, 0.04))]
    parts += [_box((0, -0.2, 0.02), (0.8, 0.8, 0.04)), _box((0.4, 0.2, 1.2), (0.1, 0.1, 0.2))]
    parts += [_box((x, -0.9, 0.5), (0.04, 0.04, 0.5)) for x in np.linspace(-0.7, 0.7, 4)]
    obj = _joined("Hut", *parts)
    scenes.transform_uvs(obj, lambda uvs: np.random.default_rng(0).random((len(uvs) // 4, 2)).repeat(4, 0))
    obj.data.materials.append(_palette())


def crag():
    """An open sheet of ridges and gullies, with no UVs and no material."""

    def place(u, v):
        points = np.stack([u, v, 0 * u], -1).reshape(-1, 3)
        ridges = sum(abs(_noise(points, 5 * 2**octave) - 0.5) / 2**octave for octave in range(3))
        return 2 * u - 1, 2 * v - 1, np.sin(np.pi * u) * np.sin(np.pi * v) * (0.4 + 1.5 * ridges.reshape(u.shape))

    _joined("Crag", scenes.from_arrays(shapes.patch(place, 40, 40)))


def monkey():
    """Dense, with eyes sunk in their sockets, and no UVs and no material."""
    _without_uvs(_modified(_joined("Monkey", scenes.add("monkey")), "SUBSURF", levels=2))


def puppet():
    """Rigged, with two actions. Its objects share a palette, and a helmet and a shield hide parts of the others."""
    limbs = {"Body": _joined("Puppet_Body", _blob((0, 0, 1), (0.35, 0.25, 0.45)), _blob((0, 0, 1.65), (0.27,) * 3))}
    helmet = _turned((0, 1.94), (0.22, 1.87), (0.31, 1.6), (0.34, 1.6), (0.25, 1.9), (0, 2))
    limbs["Helmet"] = _joined("Puppet_Helmet", helmet)
    limbs["Shield"] = _joined("Puppet_Shield", _rod((0.4, -0.3, 1), (0.4, -0.35, 1), 0.35))
    for side, x in (("Left", 1), ("Right", -1)):
        limbs[f"Arm{side}"] = _joined(f"Puppet_Arm{side}", _rod((0.25 * x, 0, 1.3), (0.6 * x, -0.1, 0.8), 0.09))
        limbs[f"Leg{side}"] = _joined(f"Puppet_Leg{side}", _rod((0.14 * x, 0, 0.7), (0.16 * x, 0, 0), 0.12))

    bpy.ops.object.armature_add(enter_editmode=True)
    rig, palette = bpy.context.object, _palette()
    for name in limbs:
        bone = rig.data.edit_bones.new(name)
        bone.head, bone.tail, bone.parent = (0, 0, 1.3), (0, 0, 1.6), rig.data.edit_bones[0]
    bpy.ops.object.mode_set(mode="OBJECT")
    for index, (name, obj) in enumerate(limbs.items()):
        scenes.transform_uvs(_unwrapped(obj), lambda uvs, index=index: (uvs + np.array([index % 2, 0])) / 8)
        obj.data.materials.append(palette)
        obj.parent = obj.modifiers.new("Rig", "ARMATURE").object = rig
        obj.vertex_groups.new(name=name).add(range(len(obj.data.vertices)), 1, "REPLACE")
    for action, names in (("Salute", ("ArmLeft", "Shield")), ("Stride", ("ArmLeft", "LegRight"))):
        rig.animation_data_create().action = None
        for name in names:
            for frame, tilt in ((1, 0), (20, 0.4)):
                rig.pose.bones[name].rotation_quaternion = (1 - tilt**2) ** 0.5, tilt, 0, 0
                rig.pose.bones[name].keyframe_insert("rotation_quaternion", frame=frame)
        rig.animation_data.action.name, rig.animation_data.action.use_fake_user = action, True


MESHES = {
    f"{build.__name__}.glb": build
    for build in (calf, keg, radio, tankard, lamp, glider, netting, hut, crag, monkey, puppet)
}
