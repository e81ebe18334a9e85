"""The rasteriser against Cycles, in view space and in UV space."""

import bpy
import numpy as np
import pytest
import torch
from mathutils import Matrix
from scipy.ndimage import binary_dilation

from benchmarks.assets import mesh_of
from gesso.scene import cameras
from gesso.scene.geometry import evaluation
from gesso.scene.shading import materials
from gesso_backend.geometry.device_mesh import DeviceMesh, Frame
from gesso_backend.rendering.atlas import Atlas
from gesso_backend.rendering.camera import Camera
from gesso_backend.rendering.view import View
from tests.support import scenes

SIZE = 192


class GlowingMonkey:
    """Suzanne, mirrored and unevenly scaled, glowing with her own position or normal plus 10."""

    def __init__(self):
        material = materials.new_material("Data")
        obj = scenes.add("monkey", material=material, location=(1, 2, 3), rotation=(0.2, 0.1, 0.4))
        obj.scale = (-1, 1.5, 0.8)
        obj.data.shade_smooth()
        obj.modifiers.new("Triangles", "TRIANGULATE")
        self.tree = tree = material.node_tree
        self.geometry, self.offset = tree.nodes.new("ShaderNodeNewGeometry"), tree.nodes.new("ShaderNodeVectorMath")
        self.offset.inputs[1].default_value = (10, 10, 10)
        tree.links.new(self.offset.outputs[0], tree.get_output_node("CYCLES").inputs["Surface"])
        scene = bpy.context.scene
        scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 1, False
        scene.cycles.pixel_filter_type, scene.cycles.filter_width = "BLACKMAN_HARRIS", 0.01

        self.surface = DeviceMesh.from_mesh(mesh_of([obj]), torch.device("cpu"))
        world = evaluation.read_evaluated(obj).positions
        self.centre, self.scale = (world.min(0) + world.max(0)) / 2, np.ptp(world, axis=0).max() / 2

    def show(self, output):
        self.tree.links.new(self.geometry.outputs[output], self.offset.inputs[0])


def floats(image):
    return np.array(image.pixels).reshape(SIZE, SIZE, 4)[..., :3] - 10


def render(tmp_path):
    scene = bpy.context.scene
    scene.render.resolution_x = scene.render.resolution_y = SIZE
    scene.render.image_settings.file_format, scene.render.image_settings.color_depth = "OPEN_EXR", "32"
    scene.render.filepath = str(tmp_path / "render.exr")
    bpy.ops.render.render(write_still=True)
    return floats(bpy.data.images.load(scene.render.filepath))[::-1]


@pytest.mark.parametrize(("azimuth", "elevation"), [(0, 0), (125, 35), (0, -90)])
def test_a_view_matches_cycles(tmp_path, azimuth, elevation):
    subject = GlowingMonkey()
    camera = Camera(azimuth, elevation).framing(subject.surface.positions)
    eye = bpy.context.scene.camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    eye.data.type, eye.data.ortho_scale = "ORTHO", camera.width * subject.scale
    # Placed by Blender's own conventions, not by our axes.
    turn = Matrix.Rotation(np.radians(azimuth), 4, "Z") @ Matrix.Rotation(np.radians(90 - elevation), 4, "X")
    pan = Matrix.Translation(np.array([*camera.centre, 5]) * subject.scale)
    eye.matrix_world = Matrix.Translation(subject.centre) @ turn @ pan
    bpy.context.scene.collection.objects.link(eye)
    subject.show("Position")
    positions = render(tmp_path)
    subject.show("Normal")
    normals = render(tmp_path)

    view = View(subject.surface, camera, SIZE)
    mask, points = view.points()
    mask, pixel = mask.numpy(), camera.width / SIZE
    expected = (positions[mask] - subject.centre) / subject.scale
    depth = expected @ -np.array(turn)[:3, 2]
    errors = {
        "outline": (mask != (positions[..., 0] > -9)).sum() / mask.sum(),
        "position": np.quantile(np.linalg.norm(points.positions.numpy() - expected, axis=1), 0.99) / pixel,
        "depth": np.quantile(np.abs(view.raster.depth.numpy()[mask] - depth / pixel), 0.99),
        # Cycles turns a normal towards the camera where it shows the back of a face.
        "normal": np.quantile(1 - np.abs((points.normals.numpy() * normals[mask]).sum(1)), 0.99),
    }
    print(errors)
    assert errors["outline"] < 0.002
    assert max(errors["position"], errors["depth"]) < 0.05
    assert errors["normal"] < 0.005


@pytest.mark.parametrize(
    "settings",
    [
        {"lens": 16, "clip_start": 0.1},
        {"lens": 24, "clip_start": 1.7, "clip_end": 5, "shift_x": 0.1, "shift_y": -0.2, "sensor_fit": "VERTICAL"},
        {"type": "ORTHO", "ortho_scale": 5, "clip_start": 1.7, "shift_x": 0.1},
    ],
)
def test_a_tilted_camera_in_a_room_matches_cycles(tmp_path, settings):
    """The walls run past the eye, and the longer clipping distance cuts through Suzanne."""
    subject = GlowingMonkey()
    monkey, room = bpy.context.object, scenes.add(size=7, location=(1, 2, 4), material=bpy.data.materials["Data"])
    room.data.flip_normals()
    bpy.context.scene.camera = scenes.add_camera((1.8, -0.2, 3.2), (80, 11, 17), **settings)
    subject.show("Position")
    positions = render(tmp_path)

    surface = DeviceMesh.from_mesh(mesh_of([monkey, room]), torch.device("cpu"))
    world = evaluation.read_evaluated(room).positions
    frame = Frame((world.min(0) + world.max(0)) / 2, 3.5)
    view = View(surface, Camera.from_scene(cameras.read("Camera"), frame), SIZE)
    mask, points = view.points()
    expected = torch.tensor((positions[mask] - frame.centre) / frame.radius).float()
    pixels = view.camera.widths(view.raster.depth[mask], SIZE) / SIZE
    errors = {
        "outline": (mask.numpy() != (positions[..., 0] > -9)).sum() / int(mask.sum()),
        "position": ((points.positions - expected).norm(dim=1) / pixels).quantile(0.99),
        "depth": (view.raster.depth[mask] - view.camera.project(expected, SIZE)[:, 2]).abs().quantile(0.99),
    }
    print(errors)
    assert errors["outline"] < 0.002
    assert max(errors["position"], errors["depth"]) < 0.05


def test_an_atlas_matches_a_cycles_bake():
    subject = GlowingMonkey()
    subject.show("Position")
    subject.tree.nodes.active = target = subject.tree.nodes.new("ShaderNodeTexImage")
    target.image, target.select = bpy.data.images.new("Bake", SIZE, SIZE, float_buffer=True), True
    bpy.ops.object.bake(type="EMIT", margin=0)
    baked = floats(target.image).reshape(-1, 3)

    ((texels, points),) = Atlas(subject.surface, 0, SIZE, torch.zeros_like(subject.surface.areas)).batches()
    theirs = baked[:, 0] > -9
    both = theirs[texels]
    ours = np.isin(np.arange(SIZE**2), texels).reshape(SIZE, SIZE)
    if bpy.app.version >= (5, 0):  # which also bakes the texels that an island only touches
        ours = binary_dilation(ours, np.ones((3, 3)))
    assert ours.ravel()[theirs].mean() > 0.998
    assert both.mean() > 0.99
    expected = (baked[texels][both] - subject.centre) / subject.scale
    assert np.quantile(np.linalg.norm(points.positions.numpy()[both] - expected, axis=1), 0.99) < 1e-3
