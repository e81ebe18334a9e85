"""Writing glTF: a document with its pictures, and the scene by way of Blender's exporter."""

import mimetypes
from functools import partial
from pathlib import Path
from urllib.parse import quote, unquote

import bpy

from gesso.scene.io.exporting import export_scene, paint, plain_meshes, principled, rebaking
from gesso.scene.io.formats import gltf_references
from gesso.scene.io.formats.common import COPYRIGHT, Target
from gesso.scene.shading import materials
from gesso_backend.core import disk
from gesso_backend.core.errors import listing
from gesso_backend.core.gltf import Document

_TYPES = {".ktx2": "image/ktx2", ".webp": "image/webp", ".avif": "image/avif"}  # which Python may not know


def export(target: Target) -> list[str]:
    notes = principled.convert_all(keep_unlit=True)
    document, on_colours = exported(target)
    return notes + on_colours + write(document, target)


def exported(target: Target) -> tuple[Document, list[str]]:
    """The scene, and notes."""
    rebaking.merge_alpha_into_paint(separate_maps_too=True)
    export_scene.unpack_images(target.work, only_tiled=True)  # which the exporter cannot read packed
    shown = {*paint.painted_materials(), *filter(materials.colour_inputs, materials.in_scene())}
    has_normal_map = any(materials.feeding(materials.map_inputs(each, "normal")) for each in shown)
    notice = str(bpy.context.scene.pop(COPYRIGHT, ""))
    clips, animated = export_scene.clip_names(), [data for data in export_scene.animation_data() if data.action]
    is_one_clip = len(clips) == 1 and len(animated) > 1 and not export_scene.has_several_clips()
    export_scene.drop_records()
    exporter = partial(
        _run_exporter,
        target.work,
        export_apply=True,
        export_cameras=True,
        export_lights=True,
        export_extras=True,
        export_attributes=True,
        export_tangents=has_normal_map,
        export_copyright=notice,
        export_force_sampling=export_scene.has_computed_motion(),
        export_animation_mode="ACTIVE_ACTIONS" if is_one_clip else "ACTIONS",
        export_nla_strips_merged_animation_name=min(clips, default=""),
        use_active_scene=True,
    )
    document, notes = plain_meshes.exported_by(exporter), []
    if any("COLOR_1" in each["attributes"] for each in gltf_references.primitives(document)):
        notes.append("In glTF the first vertex colours tint the paint, so those that should not are in COLOR_1 and up.")
    return document, notes


def _run_exporter(folder: Path, **settings: object) -> Document:
    bpy.ops.export_scene.gltf(filepath=str(file := folder / "scene.glb"), **settings)
    disk.require_complete(folder)
    return Document.read(file)


def write(document: Document, target: Target) -> list[str]:
    """With its pictures inside a .glb, or in a folder beside a .gltf. Returns notes."""
    missing, taken = [], set[str]()
    used = None if target.file.suffix == ".glb" else gltf_references.in_use(document)  # a .glb drops no view
    for index, image in enumerate(document.json.get("images", [])):
        file = document.file_of(image["uri"]) if "uri" in image else None
        if file and not file.is_file():
            missing.append(unquote(image["uri"]))
            image["uri"] = image["uri"] if "://" in image["uri"] else quote(disk.relative(file, target.folder))
            continue
        data, kind = document.image(index), image.get("mimeType") or _type_of(image["uri"])
        if target.file.suffix == ".glb":
            if image.pop("uri", None):
                image.update(bufferView=document.add_view(data), mimeType=kind)
            continue
        stem = bpy.path.clean_name(file.stem if file else image.get("name", ""))[:80] or "image"
        stem += f"_{index}" if stem.lower() in taken else ""
        taken.add(stem.lower())
        suffix = ".jpg" if kind == "image/jpeg" else "." + bpy.path.clean_name(kind.rpartition("/")[2])
        target.textures.mkdir(exist_ok=True)
        (target.textures / (stem + suffix)).write_bytes(data)
        image.pop("bufferView", None)
        image["uri"] = quote(f"{target.textures.name}/{stem}{suffix}")
    if used:
        gltf_references.drop_unused(document, used)
    document.write(target.file, f"{target.file.stem}.bin" if target.file.suffix == ".gltf" else "")
    return [f"The input refers to {listing(missing)}, which is missing."] if missing else []


def _type_of(uri: str) -> str:
    return _TYPES.get(Path(uri[-20:]).suffix.lower()) or mimetypes.guess_type(uri)[0] or "image/png"
