"""Drawing splats where Blender has none of its own. Each is a ball, on which a shader computes the Gaussian.

They are plain nodes, so the file renders without Gesso, and in later Blenders.
"""

from typing import Any

import bpy
from bpy.types import Material, Node, NodeTree, Object

from gesso.scene.shading import materials
from gesso.scene.shading.node_building import builder
from gesso_backend.core.splats import harmonics

BASE = "radiance:base"  # the attribute with the first harmonics, and the opacity
_MARK = "gesso_splat_nodes"
_RADIUS = 3.3  # in standard deviations
_BOUNCES = 256


def add_modifier(obj: Object) -> None:
    groups = (group for group in bpy.data.node_groups if _MARK in group and not group.library)
    obj.modifiers.new("Splats", "NODES").node_group = next(groups, None) or _new_group()


def let_cycles_through() -> list[str]:
    """At Cycles' default of 8 transparent bounces, such splats render black. Returns a note if it changed that."""
    cycles = getattr(bpy.context.scene, "cycles", None)
    drawn = any(_MARK in group and group.users for group in bpy.data.node_groups)
    if not (drawn and cycles and cycles.transparent_max_bounces < _BOUNCES):
        return []
    before, cycles.transparent_max_bounces = cycles.transparent_max_bounces, _BOUNCES
    return [f"Cycles' transparent bounces were raised from {before} to {_BOUNCES}, or the splats would render black."]


def _new_group() -> NodeTree:
    group = bpy.data.node_groups.new("Gesso Splats", "GeometryNodeTree")
    group[_MARK], group.is_modifier = True, True
    for side in ("INPUT", "OUTPUT"):
        group.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    add = builder(group, "GeometryNode")
    ball = add("MeshIcoSphere", {"Radius": _RADIUS, "Subdivisions": 2})
    inputs: dict[str | int, Any] = {
        "Points": add("NodeGroupInput"),
        "Instance": add("SetMaterial", {"Geometry": ball, "Material": _new_material()}),
        "Rotation": add("InputNamedAttribute", {"Name": "rotation"}, data_type="QUATERNION"),
        "Scale": add("InputNamedAttribute", {"Name": "scale"}, data_type="FLOAT_VECTOR"),
    }
    add("NodeGroupOutput", {0: add("InstanceOnPoints", inputs)})
    return group


def _new_material() -> Material:
    material = materials.new_material("Gesso Splats")
    material.surface_render_method = "DITHERED"
    if hasattr(material, "cycles"):
        material.cycles.emission_sampling = "NONE"  # or each ball would be a lamp
    add = builder(material.node_tree, "ShaderNode")

    def scalar(operation: str, *values: Any) -> Node:
        return add("Math", dict(enumerate(values)), operation=operation)

    def vector(operation: str, *values: Any) -> Node:
        return add("VectorMath", dict(enumerate(values)), operation=operation)

    # In the ball's own space, a unit is a standard deviation, and |p x d| is how near the ray comes to the centre.
    geometry, base = add("NewGeometry"), add("Attribute", attribute_type="INSTANCER", attribute_name=BASE)
    ray = add("VectorTransform", {0: geometry.outputs["Incoming"]}, convert_from="WORLD", convert_to="OBJECT")
    miss = vector("CROSS_PRODUCT", add("TexCoord").outputs["Object"], vector("NORMALIZE", ray))
    falloff = scalar("EXPONENT", scalar("MULTIPLY", vector("DOT_PRODUCT", miss, miss).outputs["Value"], -0.5))
    front = scalar("SUBTRACT", 1, geometry.outputs["Backfacing"])
    alpha = scalar("MULTIPLY", scalar("MULTIPLY", falloff, base.outputs["Alpha"]), front)

    # From the harmonics to sRGB, and by its curve to linear.
    lifted = vector("MULTIPLY_ADD", base.outputs["Vector"], [harmonics.CONSTANT / 1.055] * 3, [0.555 / 1.055] * 3)
    colour = add("Gamma", {0: vector("MAXIMUM", lifted, (0, 0, 0)), 1: 2.4})
    shader = add("MixShader", {0: alpha, 1: add("BsdfTransparent"), 2: add("Emission", {0: colour})})
    add("OutputMaterial", {0: shader})
    return material
