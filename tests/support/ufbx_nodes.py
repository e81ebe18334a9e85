"""Prints an FBX file's space and its nodes as ufbx finds them. It runs apart, as `ufbx_contents` does."""

import json
import os
import sys

import ufbx

HELD = []


def held(value):
    """The binding crashes on what Python has once freed."""
    HELD.append(value)
    return value


def described(node):
    own, mesh = node.local_transform, held(node.mesh)
    return {
        "children": [held(child).name for child in held(node.children)],
        "is_lod_group": node.attrib_type == ufbx.ElementType.LOD_GROUP,
        "visible": node.visible,
        "transform": [round(each, 3) for part in (own.translation, own.rotation, own.scale) for each in part],
        "top": [round(max(axis), 3) for axis in zip(*held(mesh.vertices), strict=True)] if mesh else [],
    }


if __name__ == "__main__":
    scene = ufbx.load_file(sys.argv[1])
    settings = scene.settings
    facts = {
        "metres": round(settings.unit_meters, 6),
        "up": "XYZ"[int(settings.axes.up) // 2],
        "nodes": {node.name: described(node) for node in held([*held(scene.nodes)]) if not node.is_root},
        "clips": [held(each).name for each in held(scene.anim_stacks)],
        "textures": sorted({held(each).relative_filename for each in held(scene.textures)}),
    }
    print(json.dumps(facts), flush=True)
    os._exit(0)
