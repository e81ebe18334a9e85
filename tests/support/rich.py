"""A prop with everything that a file can hold, written by Blender's own exporters as an artist's file would be."""

import bpy
import numpy as np
from PIL import Image

from gesso.scene.geometry import evaluation, meshes
from gesso.scene.images import pixels
from gesso.scene.shading import materials, node_search, opacity
from tests.support import scenes

NOTICE = "Copyright 2027 The Gesso project"
TILT = (200, 90, 220)  # the normal map's one colour


def build(folder, tiling=True):
    """With `tiling` UVs, which call for a new map. Its roughness is in stripes along u."""
    scenes.reset()
    folder.mkdir(exist_ok=True)
    Image.new("RGB", (8, 8), (10, 200, 10)).save(folder / "base.png")
    Image.new("RGB", (8, 8), TILT).save(folder / "normal.png")
    Image.fromarray(np.tile(np.repeat([40, 220], 32).astype(np.uint8), (4, 1))).convert("RGB").save(
        folder / "rough.png"
    )
    material = scenes.textured("Oak", bpy.data.images.load(str(folder / "base.png")))
    tree, shader = material.node_tree, scenes.shader(material)
    normal, rough, decoder = map(tree.nodes.new, ("ShaderNodeTexImage", "ShaderNodeTexImage", "ShaderNodeNormalMap"))
    for node, name in ((normal, "normal.png"), (rough, "rough.png")):
        node.image = bpy.data.images.load(str(folder / name))
        node.image.colorspace_settings.is_data = True
    tree.links.new(normal.outputs["Color"], decoder.inputs["Color"])
    tree.links.new(decoder.outputs["Normal"], shader.inputs["Normal"])
    tree.links.new(rough.outputs["Color"], shader.inputs["Roughness"])

    crate, scene = scenes.add(name="Crate", material=material), bpy.context.scene
    meshes.add_uv_map(crate.data, "Lightmap", meshes.uv_maps(crate.data)[None] / 2)
    if tiling:
        scenes.transform_uvs(crate, lambda uvs: uvs @ np.array([[0, -8], [8, 0]]))
    wind = crate.data.color_attributes.new("Wind", "FLOAT_COLOR", "POINT")
    wind.data.foreach_set("color", np.tile([1, 0.5, 0.25, 1], 8))
    crate.data.color_attributes.active_color = wind
    crate["game_id"], scene["copyright"] = 42, NOTICE
    crate.shape_key_add(name="Basis")
    crate.shape_key_add(name="Dent").data[0].co.x += 0.2
    crate.data.shape_keys.key_blocks["Dent"].value = 0

    bpy.ops.object.armature_add()
    rig = bpy.context.object
    crate.parent, crate.modifiers.new("Rig", "ARMATURE").object = rig, rig
    crate.vertex_groups.new(name="Bone").add(range(8), 1, "REPLACE")
    scene.render.fps, scene.frame_end = 30, 31
    for frame in (1, 8, 31):
        rig.pose.bones["Bone"].location.x = (frame - 1) / 30
        rig.pose.bones["Bone"].keyframe_insert("location", frame=frame)
    rig.animation_data.action.name = "Slide"
    scene.frame_set(1)
    bpy.ops.object.camera_add(location=(0, -9, 0))
    bpy.ops.object.light_add(type="POINT", location=(0, 0, 9))
    return crate


def save(path):
    name = str(path)
    match path.suffix:
        case ".blend":
            bpy.ops.wm.save_as_mainfile(filepath=name)
            bpy.ops.file.make_paths_relative()
            bpy.ops.wm.save_mainfile()
        case ".glb" | ".gltf":
            switches = [f"export_{each}" for each in ("cameras", "lights", "extras", "tangents")]
            bpy.ops.export_scene.gltf(
                filepath=name,
                export_format="GLB" if path.suffix == ".glb" else "GLTF_SEPARATE",
                export_copyright=NOTICE,
                export_force_sampling=False,
                export_vertex_color="ACTIVE",
                **dict.fromkeys(switches, True),
            )
        case ".fbx":
            bpy.ops.export_scene.fbx(filepath=name, path_mode="RELATIVE", use_custom_props=True, use_tspace=True)
        case ".obj":
            bpy.ops.wm.obj_export(filepath=name, path_mode="RELATIVE", export_colors=True)
            path.write_text(f"# {NOTICE}\n{path.read_text('utf-8')}", "utf-8")
        case _:
            bpy.ops.wm.usd_export(filepath=name, export_animation=True)
    return path


def shading_normals(obj):
    """(triangles, 3) in the world, at the middle of each: where its normal map turns it, worked out from its UVs."""
    surface, source = (
        evaluation.read_evaluated(obj),
        node_search.trace(scenes.shader(obj.active_material).inputs["Normal"]),
    )
    uvs, points = surface.uv_maps[source.uv_map][surface.corners], surface.positions[surface.vertices]
    along_u, along_v = np.linalg.solve(uvs[:, 1:] - uvs[:, :1], points[:, 1:] - points[:, :1]).transpose(1, 0, 2)
    axes = np.stack([along_u, along_v, surface.normals[surface.corners[:, 0]]], 1)
    axes /= np.linalg.norm(axes, axis=2, keepdims=True)
    turned = np.einsum("ti,tij->tj", _texels(source.image, uvs.mean(1))[:, :3] / 127.5 - 1, axes)
    return turned / np.linalg.norm(turned, axis=1, keepdims=True), points.mean(1)


def map_values(obj, name, points):
    """What that kind of map shows, as bytes, at points on the object."""
    surface, material = evaluation.read_evaluated(obj), obj.active_material
    source = (
        opacity.of(material).mask if name == "alpha" else node_search.trace(materials.map_inputs(material, name)[0])
    )
    corners, uvs = surface.positions[surface.vertices], surface.uv_maps[source.uv_map][surface.corners]
    weights = np.einsum(
        "tij,pj->pti",
        np.linalg.pinv(np.dstack([corners, np.ones((len(uvs), 3))]).transpose(0, 2, 1)),
        np.c_[points, np.ones(len(points))],
    )
    misses = np.linalg.norm(np.einsum("pti,tij->ptj", weights, corners) - points[:, None], axis=2) - weights.min(
        2
    ).clip(max=0)
    nearest = (misses + np.abs(weights.sum(2) - 1)).argmin(1)
    found = np.einsum("pi,pij->pj", weights[np.arange(len(points)), nearest], uvs[nearest])
    return _texels(source.image, found)[:, source.component or 0]


def _texels(image, uvs):
    texels = pixels.read_tiles(image)[0].pixels
    columns, rows = (uvs % 1 * texels.shape[1::-1]).astype(int).T
    return texels[rows, columns].astype(float)
