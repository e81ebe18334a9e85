"""Universal Scene Description, through Blender's importer and exporter and the USD library that Blender ships."""

import glob
import shutil
import tempfile
import zipfile
from pathlib import Path

import bpy
from pxr import Sdf, Tf, Usd, UsdGeom, UsdUtils

from gesso.scene.io.exporting import export_scene, principled
from gesso.scene.io.formats.common import COPYRIGHT, ORIGIN, Imported, Target
from gesso_backend.core import disk


def read(path: Path) -> Imported:
    """Blender is given a layer over the file, whose meshes say which prims they are."""
    try:
        source = Usd.Stage.Open(str(path))
        layers, assets, _ = UsdUtils.ComputeAllDependencies(str(path))
    except Tf.ErrorException as error:
        raise ValueError("could not be read, and may be damaged or cut short") from error
    root = source.GetRootLayer()
    with tempfile.TemporaryDirectory(prefix="gesso-") as folder:
        layer = Sdf.Layer.CreateNew(str(Path(folder, "scene.usda")))
        UsdUtils.CopyLayerMetadata(root, layer, skipSublayers=True)
        layer.subLayerPaths.append(str(path))
        for prim in [prim for prim in source.Traverse() if prim.IsA(UsdGeom.Mesh)]:
            over = Sdf.CreatePrimInLayer(layer, prim.GetPath())
            tag = Sdf.AttributeSpec(over, f"userProperties:{ORIGIN}", Sdf.ValueTypeNames.String, declaresCustom=True)
            tag.default = str(prim.GetPath())
        layer.Save()
        bpy.ops.wm.usd_import(filepath=layer.realPath)
    for cache in bpy.data.cache_files:  # through which animated prims are read
        cache.filepath = str(path)
    for obj in [obj for obj in bpy.data.objects if ORIGIN in obj]:
        obj.data[ORIGIN] = obj.pop(ORIGIN)
    if notice := root.customLayerData.get(COPYRIGHT):
        bpy.context.scene[COPYRIGHT] = str(notice)
    has_variants = any(prim.HasVariantSets() for prim in source.Traverse())
    names = (*(each.realPath for each in layers), *assets)
    files = [Path(name.partition("[")[0] if name.endswith("]") else name) for name in names]
    return Imported(files, ["variants that are not selected"] if has_variants else [])


def export(target: Target) -> list[str]:
    notes = principled.convert_all(keep_unlit=False)
    export_scene.unpack_images(target.work / "unpacked")
    export_scene.fit_frame_range()
    export_scene.drop_records()
    is_animated = bool(bpy.data.cache_files) or any(export_scene.animation_data())
    bpy.ops.wm.usd_export(filepath=str(file := target.work / "scene.usdc"), export_animation=is_animated)
    disk.require_complete(target.work)
    layer = editable_copy(file)
    if notice := bpy.context.scene.get(COPYRIGHT):
        layer.customLayerData |= {COPYRIGHT: str(notice)}
    write(layer, target.work / "textures", target)
    return notes + (["The animation was sampled at each frame, as the USD exporter does."] if is_animated else [])


def editable_copy(path: Path) -> Sdf.Layer:
    """In memory, with absolute paths."""

    def located(asset: str) -> str:
        file = path.parent / asset
        is_there = any(file.parent.glob(glob.escape(file.name).replace("<UDIM>", "1???"))) if file.name else False
        # Any other is a URL, or a name that renderers search for.
        return file.resolve().as_posix() if asset and (is_there or asset.startswith(".")) else asset

    layer = Sdf.Layer.OpenAsAnonymous(str(path))
    UsdUtils.ModifyAssetPaths(layer, located)
    return layer


def write(layer: Sdf.Layer, resources: Path, target: Target) -> None:
    """The files in `resources` become the output's own. Unless it is a .usdz, others stay where they lie."""

    def relative(asset: str) -> str:
        if not (file := Path(asset)).is_absolute():
            return asset
        if file.is_relative_to(resources.resolve()):
            return f"./{target.textures.name}/{file.relative_to(resources.resolve()).as_posix()}"
        path = disk.relative(file, target.folder.resolve())
        return path if path.startswith("..") or Path(path).is_absolute() else f"./{path}"

    try:
        if target.file.suffix == ".usdz":
            (folder := target.work / "package").mkdir()
            layer.Export(str(root := folder / f"{Tf.MakeValidIdentifier(target.file.stem)}.usdc"))
            is_written = UsdUtils.CreateNewUsdzPackage(str(root), str(target.file))
            disk.require_complete(target.work)
            is_written = is_written and zipfile.is_zipfile(target.file)
        else:
            UsdUtils.ModifyAssetPaths(layer, relative)
            is_written = layer.Export(str(target.file))
            if resources.exists():
                shutil.move(resources, target.textures)
    except Tf.ErrorException as error:
        raise RuntimeError(error.args[0].commentary) from error
    if not is_written:
        raise RuntimeError("the USD library gave no reason")
