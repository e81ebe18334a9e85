"""Which inputs give a material its colour, whether it is lit, unlit or toon-shaded. Every job asks here."""

import bpy
from bpy.types import Material, Node

from gesso.scene import images
from gesso.scene.shading import node_search
from gesso.scene.shading.sockets import Socket

BASE_COLOR = "Base Color"
_MATTE = ("BSDF_DIFFUSE", "BSDF_TOON", "BSDF_GLASS", "SUBSURFACE_SCATTERING")
_COLOURLESS = ("BSDF_TRANSPARENT", "HOLDOUT", "BSDF_RAY_PORTAL")


def has_nodes(material: Material) -> bool:
    return bpy.app.version >= (5, 0) or material.use_nodes


def output_nodes(material: Material) -> list[Node]:
    """Those that EEVEE and Cycles use."""
    return [node for node in dict.fromkeys(map(material.node_tree.get_output_node, ("EEVEE", "CYCLES"))) if node]


def surfaces(material: Material | None) -> list[Socket]:
    outputs = output_nodes(material) if material and material.node_tree else []
    return [Socket(output.inputs["Surface"]) for output in outputs]


def _closures(surface: Socket, only_seen: bool = False) -> list[Socket]:
    """The shader inputs whose shaders are mixed into this one, or this one alone."""
    inputs = [surface]
    for each in inputs:  # which grows
        if _mixes(origin := each.origin()):
            shaders = [inner for inner in origin.inputs() if inner.socket.type == "SHADER"]
            inputs += [inner for inner in (_seen(origin, shaders) if only_seen else shaders) if inner not in inputs]
    return [each for each in inputs if each.is_fed and not _mixes(each.origin())]


def _seen(mix: Socket, shaders: list[Socket]) -> list[Socket]:
    """Of a mix's two shaders, those that the camera sees on the front of a face."""
    if mix.node.type != "MIX_SHADER":
        return shaders
    origin, factor = mix.input(0).origin().socket, node_search.trace(mix.input(0))
    if origin.identifier == "Is Camera Ray" or (factor.constant and factor.scale[0] >= 1):
        return shaders[1:]
    if origin.identifier == "Backfacing" or origin.identifier.endswith(" Ray") or factor.black:
        return shaders[:1]
    return shaders


def colours(material: Material | None) -> list[Socket]:
    """The inputs that paint belongs on, for all outputs, the main one first.

    They lie in the material's own tree, unless a group keeps the colour to itself.
    """
    return list(dict.fromkeys(colour for surface in surfaces(material) for colour in colours_of(surface)))


def colours_of(surface: Socket) -> list[Socket]:
    """Every Base Color; else the colour of whatever reflects light; if that is black or unseen, of whatever glows."""
    nodes = (each.node for each in _own_outputs(surface) if each.node.type == "GROUP")
    offered = [Socket(each) for node in nodes for each in node.inputs if (each.name, each.type) == (BASE_COLOR, "RGBA")]
    reflected, emitted = [], []
    for closure in _closures(surface):
        emitted += _emitted(closure, shader := closure.origin())
        if not any(each.node in shader.groups for each in offered):
            reflected += _reflected(shader)
    if len(only := offered + reflected + emitted) == 1:  # as in most materials
        return _outside(_before_lighting(only))
    main = offered + [each for each in reflected if each.socket.name == BASE_COLOR]
    main = main or [each for each in reflected if each.node.type in _MATTE]
    emitted, main, reflected = (_outside(_before_lighting(each)) for each in (emitted, main, reflected))
    seen = set(_before_lighting(offered))
    for closure in _closures(surface, only_seen=True):
        seen.update(_outside(_before_lighting(_reflected(shader := closure.origin()) + _emitted(closure, shader))))

    def shows(socket: Socket) -> bool:
        """Paint that is there already must be found again, wherever it is."""
        source = node_search.trace(socket)
        return not source.black and (socket in seen or bool(source.image and images.RECIPE in source.image))

    if not any(map(shows, main)):
        others = [] if seen.intersection(main) else reflected  # the gloss on black plastic is not its colour
        main = _likeliest([each for each in emitted + others if shows(each)]) or main
    if not (main := main or reflected or emitted):
        return []
    main.sort(key=lambda each: node_search.likelihood(node_search.trace(each)), reverse=True)
    # A leaf's translucency, or a glow in the surface's own colours, would go on showing the old picture.
    return list(dict.fromkeys(main + [each for each in reflected + emitted if _same_picture(each, main[0])]))


def inside_groups(material: Material, kind: str) -> list[Socket]:
    """That map's input on each Principled BSDF in a group that has no such input, or the group's that feeds it."""
    name = kind.title()
    shaders = (closure.origin() for surface in surfaces(material) for closure in _closures(surface))
    inner = (each for each in shaders if each.groups and each.node.type == "BSDF_PRINCIPLED")
    inputs = [each.input(name) for each in inner if name in each.node.inputs and name not in each.groups[0].inputs]
    return list(dict.fromkeys(_own_step(each) or each for each in inputs))


def _own_step(socket: Socket) -> Socket | None:
    """Where its route enters the material's own tree."""
    return next((step for step in socket.route() if not step.groups), None)


def _mixes(origin: Socket) -> bool:
    return origin.socket.is_output and origin.node.type in ("MIX_SHADER", "ADD_SHADER")


def _own_outputs(surface: Socket) -> list[Socket]:
    """The outputs in the material's own tree that feed the surface, those of groups included."""
    inputs, outputs = [surface], []
    for each in inputs:  # which grows
        for output in (Socket(link.from_socket) for link in each.socket.links if not link.is_muted):
            if output.socket.type == "SHADER" and output not in outputs:
                outputs.append(output)
                inputs += [inner for inner in output.inputs() if inner.socket.type == "SHADER"]
    return outputs


def _reflected(shader: Socket) -> list[Socket]:
    if shader.socket.type != "SHADER" or shader.node.type in (*_COLOURLESS, "EMISSION", "BACKGROUND"):
        return []
    inputs = (each for each in shader.inputs() if each.socket.type == "RGBA")
    return [each for each in inputs if each.socket.name in (BASE_COLOR, "Color")]


def _emitted(closure: Socket, shader: Socket) -> list[Socket]:
    if shader.socket.type != "SHADER":  # a colour in a shader's place is an emission
        return [closure]
    if shader.node.type in ("EMISSION", "BACKGROUND"):
        return [shader.input("Color")]
    if shader.node.type == "BSDF_PRINCIPLED" and not node_search.trace(shader.input("Emission Strength")).black:
        return [shader.input("Emission Color")]
    return []


def _before_lighting(inputs: list[Socket]) -> list[Socket]:
    """A toon shader works its own light into the colour, by Shader to RGB. The paint must go in before that."""

    def is_lit(socket: Socket) -> bool:
        return any(output.node.type == "SHADERTORGB" for output in socket.upstream())

    found = []
    for socket in inputs:
        waiting, unlit = [socket], []
        for each in waiting:  # which grows
            if is_lit(each) or (each != socket and each.socket.type == "SHADER" and each.is_fed):
                waiting += [inner for inner in each.origin().inputs() if inner not in waiting]
            elif each == socket or each.socket.type == "RGBA":
                unlit.append(each)
        found += _likeliest(unlit, only_one=True)
    return found


def _outside(inputs: list[Socket]) -> list[Socket]:
    """For those inside a group, the group's own inputs that give them their colour, if any do."""
    found = []
    for socket in inputs:
        if not socket.groups:
            found.append(socket)
            continue
        waiting, outer = [socket], []
        for each in waiting:  # which grows
            if own := _own_step(each):
                outer.append(own)
            elif each.is_fed:
                inner = each.origin().inputs()
                waiting += [one for one in inner if one.socket.type in ("RGBA", "SHADER") and one not in waiting]
        is_within = bool(node_search.trace(socket).groups) and not any(node_search.trace(each).image for each in outer)
        found += [socket] if is_within or not outer else _likeliest(outer, only_one=True)
    return found


def _likeliest(inputs: list[Socket], only_one: bool = False) -> list[Socket]:
    """Those that show the main picture. With no picture, all of them, or `only_one` of the most promising."""

    def promise(socket: Socket) -> tuple[tuple[bool, ...], bool, bool]:
        source, is_named = node_search.trace(socket), (socket.node.type, socket.socket.name) == ("GROUP", "Color")
        return node_search.likelihood(source), not source.black, is_named

    if not inputs:
        return []
    best = max(inputs, key=promise)
    if image := node_search.trace(best).image:
        return [each for each in inputs if node_search.trace(each).image == image]
    return [best] if only_one else inputs


def _same_picture(socket: Socket, other: Socket) -> bool:
    own, theirs = node_search.trace(socket), node_search.trace(other)
    alike = (own.image, own.component, own.scale) == (theirs.image, theirs.component, theirs.scale)
    return bool(own.image) and own.exact and alike
