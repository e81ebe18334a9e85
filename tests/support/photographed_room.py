"""A rendered room whose depth is known, and how far a relief of it is from the truth."""

import math
from dataclasses import dataclass

import bpy
import numpy as np
from mathutils.bvhtree import BVHTree
from PIL import Image
from scipy import ndimage

from gesso.scene.geometry import evaluation
from gesso.scene.shading import materials
from tests.support import known_depth, scenes

HEIGHT, FOV = 1.5, 65  # of the camera, which is also tilted and rolled


@dataclass(frozen=True)
class Photograph:
    pixels: np.ndarray  # (height, width, 3), sRGB bytes, the top row first
    depth: np.ndarray  # infinite in the sky

    @property
    def at_edges(self):
        """For each pixel that is no sky: whether it is within two of a step of 4%, or of a kink of 3%, in the depth."""
        disparity, limits = 1 / self.depth, {(1, -1): 0.04, (1, -2, 1): 0.03}
        found = [
            abs(ndimage.correlate1d(disparity, weights, axis)) > limit * disparity
            for weights, limit in limits.items()
            for axis in (0, 1)
        ]
        return ndimage.maximum_filter(np.any(found, 0), 3)[disparity > 0]


def photograph(file, width, height):
    """Of a room without a ceiling. It saves the picture and the estimator's answer, and empties the scene."""
    material = materials.new_material("Room")
    tree = material.node_tree
    noise, place = tree.nodes.new("ShaderNodeTexNoise"), tree.nodes.new("ShaderNodeNewGeometry")
    shader, contrast = scenes.shader(material), tree.nodes.new("ShaderNodeBrightContrast")
    noise.inputs["Scale"].default_value, noise.inputs["Detail"].default_value = 2, 0
    contrast.inputs["Contrast"].default_value = shader.inputs["Emission Strength"].default_value = 1
    shader.inputs["Base Color"].default_value, shader.inputs["Specular IOR Level"].default_value = (0, 0, 0, 1), 0
    tree.links.new(place.outputs["Position"], noise.inputs["Vector"])
    tree.links.new(noise.outputs["Color"], contrast.inputs["Color"])
    tree.links.new(contrast.outputs[0], shader.inputs["Emission Color"])
    boxes = [((0, 3, -0.1), (3, 4, 0.1)), ((0, 7, 1), (3, 0.1, 1.2)), ((-2.5, 3, 1), (0.1, 4, 1.2))]
    boxes += [((2.8, 3, 1), (0.1, 4, 1.2)), ((-1, 4, 0.4), (0.5, 0.4, 0.4)), ((0.2, 5, 1), (0.08, 0.08, 1))]
    objects = [scenes.add("cube", material=material, location=centre, scale=half) for centre, half in boxes]
    objects.append(scenes.add("uv_sphere", material=material, location=(0.9, 3.4, 0.5), radius=0.5))
    camera = scenes.add_camera((0, 0, HEIGHT), (80, 3, 5), angle=math.radians(FOV))
    depth, normals = cast(objects, camera, width, height)
    known_depth.answer_file().parent.mkdir(parents=True, exist_ok=True)
    np.savez(known_depth.answer_file(), depth=depth, normals=normals, fov=FOV)
    pixels = render(camera, file, width, height)[..., :3]
    Image.fromarray(np.where(np.isfinite(depth)[..., None], pixels, np.uint8([140, 180, 240]))).save(file)
    scenes.reset()
    return Photograph(pixels, depth)


def cast(objects, camera, width, height):
    """The depth at each pixel's centre, in the scene's units, and the normal in the camera's space."""
    bpy.context.view_layer.update()
    surfaces, inverse = [*map(evaluation.read_evaluated, objects)], np.array(camera.matrix_world.inverted())
    points = np.concatenate([each.positions for each in surfaces]) @ inverse[:3, :3].T + inverse[:3, 3]
    tree = BVHTree.FromPolygons(points.tolist(), evaluation.joined_vertices(surfaces).tolist())
    depth, normals = np.full((height, width), np.inf), np.zeros((height, width, 3))
    pixel = 2 * math.tan(camera.data.angle_x / 2) / width
    for row, column in np.ndindex(height, width):
        # Slightly off the centre, since a ray can pass between two triangles exactly on their edge.
        ray = ((column + 0.502 - width / 2) * pixel, (height / 2 - row - 0.501) * pixel, -1)
        hit, normal, *_ = tree.ray_cast((0, 0, 0), ray)
        if hit:
            depth[row, column], normals[row, column] = -hit.z, normal
    return depth, normals


def render(camera, file, width, height):
    """RGBA bytes, of what emits light, with one ray through each pixel's centre."""
    scene = bpy.context.scene
    scene.camera, scene.view_settings.view_transform, settings = camera, "Standard", scene.render
    settings.engine, settings.resolution_x, settings.resolution_y = "CYCLES", width, height
    settings.film_transparent, settings.dither_intensity, settings.filepath = True, 0, str(file)
    scene.cycles.samples, scene.cycles.use_denoising, scene.cycles.filter_width = 1, False, 0.01
    for material in bpy.data.materials:
        material.cycles.emission_sampling = "NONE"
    scene.cycles.max_bounces = 0
    bpy.ops.render.render(write_still=True)
    return np.array(Image.open(file).convert("RGBA"))


def errors(truth, mesh, camera):
    """The error of the depth as a share of it, for each pixel that is no sky. It is infinite in a gap."""
    found = cast([mesh], camera, *truth.depth.shape[::-1])[0] * bpy.context.scene.unit_settings.scale_length
    shown = np.isfinite(truth.depth)
    return abs(found[shown] / truth.depth[shown] - 1)


def psnr(truth, rendered):
    """In decibels, over all but the sky."""
    differences = (rendered[..., :3].astype(float) - truth.pixels)[np.isfinite(truth.depth)]
    return 10 * math.log10(255**2 / max((differences**2).mean(), 1e-9))
