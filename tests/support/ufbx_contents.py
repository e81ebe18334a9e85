"""Prints what ufbx finds in an FBX or OBJ file. It runs apart, since its binding crashes as it frees a scene."""

import json
import os
import sys
from pathlib import Path

import ufbx


def report(path):
    scene = ufbx.load_file(str(path), load_external_files=True, ignore_missing_external_files=True)
    (mesh, *_), start = scene.meshes, path.read_bytes()[:5000]
    (material,) = mesh.materials
    maps = material.fbx
    assert maps.diffuse_color.texture
    facts = {
        "Cameras": len(scene.cameras),
        "Lights": len(scene.lights),
        "Custom properties": [
            prop.value_int for node in scene.nodes for prop in node.props.props if prop.name == "game_id"
        ],
        "Copyright": b"Copyright 2027" in start,
        "Tangents": mesh.vertex_tangent.exists,
        "Vertex colours": sorted({tuple(round(each, 2) for each in colour) for colour in mesh.vertex_color.values}),
        "Further UV maps": [each.name for each in mesh.uv_sets][1:2],
        "Rigs": len(scene.skin_clusters),
        "Shape keys": [channel.name for channel in scene.blend_channels],
        "Animation": [(each.name, each.time_begin, each.time_end) for each in scene.anim_stacks]
        + [[key.time for key in curve.keyframes] for curve in scene.anim_curves],
        "Other maps": len(material.textures) == 3 and bool(maps.specular_exponent.texture),
    }
    print(json.dumps(facts), flush=True)
    os._exit(0)


if __name__ == "__main__":
    report(Path(sys.argv[1]))
