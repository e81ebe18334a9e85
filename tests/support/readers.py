"""What a file holds, according to readers that are neither Gesso's nor Blender's importers."""

import json
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import bpy
import pytest

NODE = Path(__file__).parents[1] / "node"
needs_node = pytest.mark.skipif(
    not (shutil.which("node") and (NODE / "node_modules").exists()), reason="needs Node.js, for the Khronos validator"
)


def gltfpack(source, output, *flags):
    subprocess.run(["node", NODE / "node_modules/gltfpack/cli.js", "-i", source, "-o", output, *flags], check=True)
    return output


def valid_gltf(path):
    """Its JSON, if the Khronos validator finds no error."""
    report = json.loads(subprocess.run(["node", NODE / "validate.js", path], capture_output=True, check=True).stdout)
    assert [each for each in report["issues"]["messages"] if each["severity"] == 0] == []
    data = path.read_bytes()
    return json.loads(data[20 : 20 + struct.unpack_from("<I", data, 12)[0]] if data.startswith(b"glTF") else data)


def usd_stage(path):
    bpy.utils.expose_bundled_modules()
    from pxr import Usd, UsdUtils

    assert UsdUtils.ComputeAllDependencies(str(path))[2] == []  # none is missing
    return Usd.Stage.Open(str(path))


def contents(path):
    """By the rows of the manual's table. Each is empty or None where the file lacks it."""
    return {".glb": _gltf, ".gltf": _gltf, ".fbx": _ufbx, ".obj": _ufbx}.get(path.suffix, _usd)(path)


def _gltf(path):
    tree = valid_gltf(path)
    ((primitive,),), accessors = (mesh["primitives"] for mesh in tree["meshes"]), tree["accessors"]
    attributes, material = primitive["attributes"], tree["materials"][primitive["material"]]
    keys = {
        clip["name"]: [[accessors[each["input"]][key] for key in ("count", "min", "max")] for each in clip["samplers"]]
        for clip in tree.get("animations", [])
    }
    return {
        "Cameras": tree.get("cameras"),
        "Lights": tree.get("extensions", {}).get("KHR_lights_punctual"),
        "Custom properties": [node["extras"] for node in tree["nodes"] if "extras" in node],
        "Copyright": tree["asset"].get("copyright"),
        "Tangents": "TANGENT" in attributes,
        "Vertex colours": [name for name in attributes if name.startswith("COLOR")],
        "Further UV maps": "TEXCOORD_1" in attributes,
        "Rigs": [skin["joints"] for skin in tree.get("skins", [])],
        "Shape keys": tree["meshes"][0].get("extras", {}).get("targetNames"),
        "Animation": keys,
        "Other maps": "normalTexture" in material and "metallicRoughnessTexture" in material["pbrMetallicRoughness"],
    }


def fbx_nodes(path):
    return _ufbx(path, "ufbx_nodes.py")


def _ufbx(path, name="ufbx_contents.py"):
    script = Path(__file__).with_name(name)
    return json.loads(subprocess.run([sys.executable, "-P", script, path], capture_output=True, check=True).stdout)


def _usd(path):
    stage = usd_stage(path)
    prims = list(stage.Traverse())
    attributes = [each for prim in prims for each in prim.GetAuthoredAttributes()]
    (mesh,) = (prim for prim in prims if prim.GetTypeName() == "Mesh")
    connected = {each.GetName() for each in attributes if each.GetConnections()}
    return {
        "Cameras": [str(prim.GetPath()) for prim in prims if prim.GetTypeName() == "Camera"],
        "Lights": [str(prim.GetPath()) for prim in prims if prim.GetTypeName().endswith("Light")],
        "Custom properties": [each.Get() for each in attributes if each.GetBaseName() == "game_id"],
        "Copyright": stage.GetRootLayer().customLayerData.get("copyright"),
        "Tangents": mesh.HasAttribute("primvars:tangents"),
        "Vertex colours": [tuple(each) for each in mesh.GetAttribute("primvars:Wind").Get() or []],
        "Further UV maps": mesh.HasAttribute("primvars:Lightmap"),
        "Rigs": [str(prim.GetPath()) for prim in prims if prim.GetTypeName() == "Skeleton"],
        "Shape keys": [prim.GetName() for prim in prims if prim.GetTypeName() == "BlendShape"],
        "Animation": {str(each.GetPath()): each.GetTimeSamples() for each in attributes if each.GetNumTimeSamples()},
        "Other maps": connected >= {"inputs:normal", "inputs:roughness"},
    }
