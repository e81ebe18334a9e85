"""Changes that make a painted scene fit what a file format can say. They are for a scene about to be thrown away."""

from pathlib import Path

import bpy
import numpy as np
from bpy.types import Image, Material, NodeSocket

from gesso.scene import materials, meshes, pixels
from gesso.scene.images import PLAIN
from gesso_backend.core.requests import Floats


def unpack_images(path: Path, only_tiled: bool = False) -> None:
    """Write the pictures beside a file. Their names start with its own, so that they replace no other asset's."""
    nodes = [node for material in bpy.data.materials if material.node_tree for node in material.node_tree.nodes]
    for image in {node.image for node in nodes if node.type == "TEX_IMAGE" and node.image}:
        suffix = Path(image.filepath_raw).suffix or (".jpg" if image.file_format == "JPEG" else ".png")
        tiled = image.source == "TILED"
        target = str(path.with_name(bpy.path.clean_name(f"{path.stem}_{image.name}"))) + ".<UDIM>" * tiled + suffix
        files = {
            tile: pixels.tile_file(image, tile)
            for tile in ([each.number for each in image.tiles] if tiled else [PLAIN])
        }
        if any(files.values()) and (tiled or not only_tiled):
            for tile, file in files.items():
                Path(target.replace("<UDIM>", str(tile))).write_bytes(file or b"")
            image.filepath_raw = target
            if image.packed_file:
                image.unpack(method="REMOVE")


def put_painted_uvs_first() -> None:
    """Materials in OBJ and FBX cannot name a UV map, and readers take the first."""
    for mesh, obj in {obj.data: obj for obj in bpy.data.objects if obj.type == "MESH" and obj.data.uv_layers}.items():
        maps = meshes.uv_maps(mesh)
        sizes = meshes.face_sizes(mesh)
        slots = np.repeat(meshes.face_slots(mesh, len(obj.material_slots)), sizes)
        painted = maps.pop(None).copy()
        for index, slot in enumerate(obj.material_slots):
            if (name := materials.colour_source(slot.material)[1]) in maps:
                painted[slots == index] = maps[name][slots == index]
        first = next(
            (name for name, uvs in maps.items() if np.array_equal(uvs, painted)), meshes.unused_map_name([mesh])
        )
        while mesh.uv_layers:
            mesh.uv_layers.remove(mesh.uv_layers[0])
        for name, uvs in list(({first: painted} | maps).items())[: meshes.MAX_UV_MAPS]:
            meshes.add_uv_map(mesh, str(name), uvs)


def move_alpha_into_paint() -> None:
    """glTF reads colour and alpha from one texture, so a cut-out on other UVs must be baked onto the paint's."""
    for material in [material for material in bpy.data.materials if material.users]:
        if not (alpha := materials.alpha_on_other_uvs(material)):
            continue
        colour = materials.colour_node(material)
        assert colour
        values = np.empty((colour.image.size[0] * colour.image.size[1], 4), np.float32)
        colour.image.pixels.foreach_get(values.ravel())
        values[:, 3] = _baked(material, alpha, colour.image)
        colour.image = bpy.data.images.new(f"{colour.image.name}_alpha", *colour.image.size, alpha=True)
        colour.image.pixels.foreach_set(values.ravel())
        colour.image.pack()
        for target in [link.to_socket for link in alpha.links]:
            material.node_tree.links.new(colour.outputs["Alpha"], target)


def _baked(material: Material, socket: NodeSocket, like: Image) -> Floats:
    """A socket's value on each texel of the material's paint, (texels,), by Cycles."""
    target, unused = (bpy.data.images.new("Bake", *size, is_data=True) for size in (like.size, (1, 1)))
    glowing, other = material.copy(), materials.new_material("Bake")
    tree = glowing.node_tree
    source = tree.nodes[socket.node.name].outputs[socket.name]
    tree.links.new(source, tree.get_output_node("CYCLES").inputs["Surface"])
    for each, image in ((glowing, target), (other, unused)):  # Cycles bakes into each material's active image
        node = each.node_tree.nodes.active = each.node_tree.nodes.new("ShaderNodeTexImage")
        node.image, node.select = image, True

    scene = bpy.context.scene
    scene.render.engine, scene.cycles.samples = "CYCLES", 4
    uv_map = materials.colour_source(material)[1] or ""
    for obj in [obj for obj in scene.objects if obj.type == "MESH" and material.name in obj.material_slots]:
        scene.collection.objects.link(copy := obj.copy())
        copy.hide_render = copy.hide_viewport = False
        for slot, original in zip(copy.material_slots, obj.material_slots, strict=True):
            slot.link, slot.material = "OBJECT", glowing if original.material == material else other
        with bpy.context.temp_override(active_object=copy, selected_objects=[copy]):
            bpy.ops.object.bake(type="EMIT", uv_layer=uv_map, target="IMAGE_TEXTURES", use_clear=False, margin=2)
        bpy.data.objects.remove(copy)
    values = np.empty(len(target.pixels), np.float32)
    target.pixels.foreach_get(values)
    bpy.data.batch_remove([glowing, other, target, unused])
    return values[::4]
