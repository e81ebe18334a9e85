"""A painted USD file as its input's root layer, with opinions on the materials added to it."""

import zipfile
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from bpy.types import Image, Material, Node, Object
from numpy.typing import NDArray
from pxr import Sdf, Tf, Usd, UsdGeom, UsdShade, Vt

from gesso.scene.geometry import meshes
from gesso.scene.images import pixels
from gesso.scene.io.exporting import corners, naming, paint
from gesso.scene.io.formats import usd
from gesso.scene.io.formats.common import ORIGIN, CannotPatch, Target, by_origin
from gesso.scene.shading import materials
from gesso_backend.core.data import COLOUR
from gesso_backend.core.errors import listing

_Types = Sdf.ValueTypeNames
# For each kind of map, UsdPreviewSurface's input and its type.
_INPUTS = {
    COLOUR: ("diffuseColor", _Types.Color3f),
    "roughness": ("roughness", _Types.Float),
    "metallic": ("metallic", _Types.Float),
    "normal": ("normal", _Types.Normal3f),
    "occlusion": ("occlusion", _Types.Float),
}
_COLOURS = {"Base Color": "diffuseColor", "Emission Color": "emissiveColor"}
_WRAPS = {"REPEAT": "repeat", "MIRROR": "mirror"}


def patch(source: Path, objects: Sequence[Object], target: Target) -> list[str]:
    """Returns notes."""
    if not all(obj.type == "MESH" and ORIGIN in obj.data for obj in objects):
        raise CannotPatch("Instances, and shapes such as spheres, cannot be painted in place")
    (resources := target.work / "resources").mkdir()
    if is_package := zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as package:
            package.extractall(resources)
            source = Path(package.extract(package.namelist()[0], resources))
    stage = Usd.Stage.Open(layer := usd.editable_copy(source))
    if is_package:
        source.unlink()
    notes = _UsdPatch(stage, resources.resolve(), bool(target.name)).apply(by_origin(objects))
    if target.name:
        _rename([stage.GetPrimAtPath(path) for path in by_origin(objects)], target.name)
    usd.write(layer, resources, target)
    return notes


class _UsdPatch:
    def __init__(self, stage: Usd.Stage, resources: Path, renaming: bool) -> None:
        self._stage, self._resources, self._renaming = stage, resources, renaming
        self._other_shaders: list[str] = []
        self._copied: set[Usd.Prim] = set()  # materials that others refer to

    def apply(self, objects: dict[str, Object]) -> list[str]:
        shown: dict[Usd.Prim, Material] = {}  # by the mesh or the subset that it is bound to
        users: dict[Material, dict[Usd.Prim, tuple[Object, NDArray[np.intp]]]] = defaultdict(dict)
        for path, obj in objects.items():
            mesh = UsdGeom.Mesh(self._stage.GetPrimAtPath(path))
            sizes, vertices = _integers(mesh.GetFaceVertexCountsAttr()), _integers(mesh.GetFaceVertexIndicesAttr())
            matches = corners.matched(obj.data, vertices, sizes)
            slots = np.where(matches < 0, -1, corners.slots(obj)[matches])
            for prim, faces in _parts(mesh.GetPrim(), len(sizes)).items():
                slot = slots[(sizes.cumsum() - sizes)[faces]].max(initial=-1)
                if slot >= 0 and paint.is_painted(material := materials.in_slots(obj)[slot]):
                    shown[prim], users[material][mesh.GetPrim()] = material, (obj, matches)

        everything = Usd.PrimRange.Stage(self._stage, Usd.TraverseInstanceProxies())
        bound = {part: _bound(part) for prim in everything if prim.IsA(UsdGeom.Gprim) for part in _parts_of(prim)}
        in_place = paint.changed_in_place((origin, shown.get(prim)) for prim, origin in bound.items())
        origins = {material: (prim, bound[prim]) for prim, material in shown.items()}
        entries = {each: in_place.get(each) or self._new_material(each, *origins[each]) for each in origins}
        for material, entry in entries.items():
            self._paint(UsdShade.Material(entry), material, _primvar(material, users[material]))
        for prim, material in shown.items():
            if entries[material] != bound[prim]:
                UsdShade.MaterialBindingAPI.Apply(prim).Bind(UsdShade.Material(entries[material]))
        for material, entry in entries.items() if self._renaming else ():
            _rename_prim(entry, material.name)
        if not self._other_shaders:
            return []
        names = listing(self._other_shaders)
        return [f"The paint of {names} is on its preview surface, so its shaders for other renderers are disconnected."]

    def _new_material(self, material: Material, user: Usd.Prim, origin: Usd.Prim | None) -> Usd.Prim:
        """Beside its origin, to which it refers for all but the paint; or else within the same root as its user."""
        scope = origin.GetParent().GetPath() if origin else user.GetPath().GetPrefixes()[0]
        entry = UsdShade.Material.Define(self._stage, _free_path(self._stage, scope, material.name)).GetPrim()
        if origin:
            entry.GetReferences().AddInternalReference(origin.GetPath())
            self._copied.add(origin)
        return entry

    def _paint(self, entry: UsdShade.Material, material: Material, primvar: str) -> None:
        if entry.GetPrim().IsInstanceable():
            entry.GetPrim().SetInstanceable(False)
        surface = entry.ComputeSurfaceSource()[0]
        if not surface or surface.GetShaderId() != "UsdPreviewSurface":
            surface = self._shader(entry, "PreviewSurface", "UsdPreviewSurface")
            entry.CreateSurfaceOutput().ConnectToSource(surface.ConnectableAPI(), "surface")
        for output in entry.GetSurfaceOutputs():
            if output.GetBaseName() != "surface" and output.HasConnectedSource():
                output.DisconnectSource()  # or it would go on showing the old colour
                self._other_shaders.append(entry.GetPrim().GetName())

        for kind, node in paint.new_maps(material).items():
            name, value_type = _INPUTS[kind]
            names = {_COLOURS[each.name] for each in materials.colour_inputs(material)} if kind == COLOUR else {name}
            self._connect(entry, [surface.CreateInput(each, value_type) for each in names], kind, node, primvar)

    def _connect(
        self, entry: UsdShade.Material, inputs: list[UsdShade.Input], kind: str, node: Node, primvar: str
    ) -> None:
        sources = (found.source for each in inputs for found in each.GetConnectedSources()[0])
        earlier = [UsdShade.Shader(source.GetPrim()) for source in sources]
        files = [file for shader in earlier if (file := shader.GetInput("file"))]
        if files and paint.is_repaint(node):
            for file in files:
                if file.HasConnectedSource():
                    file.DisconnectSource()
                file.Set(self._file(node.image))
            return
        texture = self._texture(entry, kind, node, primvar)
        is_grey = inputs[0].GetTypeName() == _Types.Float
        output = texture.CreateOutput("r", _Types.Float) if is_grey else texture.CreateOutput("rgb", _Types.Float3)
        for each in inputs:
            each.ConnectToSource(output)
        are_its_own = all(shader.GetPath().HasPrefix(entry.GetPath()) for shader in earlier)
        if are_its_own and entry.GetPrim() not in self._copied:
            attributes = (each for prim in Usd.PrimRange(entry.GetPrim()) for each in prim.GetAttributes())
            in_use = {path.GetPrimPath() for each in attributes for path in each.GetConnections()}
            for path in {shader.GetPath() for shader in earlier} - in_use - {entry.GetPath()}:
                self._stage.RemovePrim(path)  # or a package would go on holding the old picture

    def _texture(self, entry: UsdShade.Material, kind: str, node: Node, primvar: str) -> UsdShade.Shader:
        reader = self._shader(entry, f"Gesso_{kind}_uv", "UsdPrimvarReader_float2")
        reader.CreateInput("varname", _Types.String).Set(primvar)
        texture = self._shader(entry, f"Gesso_{kind}", "UsdUVTexture")
        texture.CreateInput("file", _Types.Asset).Set(self._file(node.image))
        texture.CreateInput("st", _Types.Float2).ConnectToSource(reader.CreateOutput("result", _Types.Float2))
        texture.CreateInput("sourceColorSpace", _Types.Token).Set("sRGB" if kind == COLOUR else "raw")
        for name in ("wrapS", "wrapT"):
            texture.CreateInput(name, _Types.Token).Set(_WRAPS.get(node.extension, "clamp"))
        if kind == "normal":
            texture.CreateInput("scale", _Types.Float4).Set((2, 2, 2, 1))
            texture.CreateInput("bias", _Types.Float4).Set((-1, -1, -1, 0))
        return texture

    def _shader(self, entry: UsdShade.Material, name: str, identifier: str) -> UsdShade.Shader:
        shader = UsdShade.Shader.Define(self._stage, _free_path(self._stage, entry.GetPath(), name))
        shader.CreateIdAttr(identifier)
        return shader

    def _file(self, image: Image) -> str:
        path = self._resources / Path(image.filepath_raw).name
        for tile in pixels.tiles_of(image):
            path.with_name(path.name.replace("<UDIM>", str(tile))).write_bytes(paint.stored_file(image, tile))
        return path.as_posix()


def _integers(attribute: Usd.Attribute) -> NDArray[np.intp]:
    return np.array(attribute.Get(Usd.TimeCode.EarliestTime()) or [], int)


def _parts(mesh: Usd.Prim, count: int) -> dict[Usd.Prim, NDArray[np.intp]]:
    """What a material can be bound to, each with its faces: the subsets, and the mesh itself if they leave any."""
    subsets = UsdShade.MaterialBindingAPI(mesh).GetMaterialBindSubsets()
    parts = {each.GetPrim(): _integers(each.GetIndicesAttr()) for each in subsets}
    rest = np.setdiff1d(np.arange(count), np.concatenate([[], *parts.values()]))
    return parts | {mesh: rest} if len(rest) else parts


def _parts_of(prim: Usd.Prim) -> list[Usd.Prim]:
    count = len(_integers(UsdGeom.Mesh(prim).GetFaceVertexCountsAttr())) if prim.IsA(UsdGeom.Mesh) else 0
    return [*_parts(prim, count or 1)]


def _bound(prim: Usd.Prim) -> Usd.Prim | None:
    return UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial(UsdShade.Tokens.full)[0].GetPrim() or None


def _primvar(material: Material, users: dict[Usd.Prim, tuple[Object, NDArray[np.intp]]]) -> str:
    """The name of the paint's UVs, which are added to the meshes that lack them."""
    named = materials.colour_source(material)[1]
    own = {prim: named or meshes.render_uv_map(obj.data) for prim, (obj, _) in users.items()}
    primvar = Tf.MakeValidIdentifier(next(iter(own.values()))) if len(set(own.values())) == 1 else "paint_st"
    for prim, (obj, matches) in users.items():
        primvars = UsdGeom.PrimvarsAPI(prim)
        if primvar != own[prim] or not primvars.FindPrimvarWithInheritance(primvar).HasAuthoredValue():
            uvs = Vt.Vec2fArray.FromNumpy(meshes.uv_maps(obj.data)[own[prim]][matches])
            primvars.CreatePrimvar(primvar, _Types.TexCoord2fArray, UsdGeom.Tokens.faceVarying).Set(uvs)
    return primvar


def _free_path(stage: Usd.Stage, parent: Sdf.Path, name: str) -> Sdf.Path:
    path = parent.AppendChild(Tf.MakeValidIdentifier(name))
    return _free_path(stage, parent, f"{name}_painted") if stage.GetPrimAtPath(path) else path


def _rename(found: Sequence[Usd.Prim], name: str) -> None:
    """A mesh that has an Xform to itself is known by that one's name, and they both get the new one."""
    stage = found[0].GetStage()
    owners = {}
    for prim in found:
        is_alone = sum(each.IsA(UsdGeom.Gprim) for each in prim.GetParent().GetChildren()) == 1
        path = prim.GetPath()
        owners[path] = path.GetParentPath() if is_alone and path.pathElementCount > 2 else path
    new_names = naming.renamed(name, [owner.name for owner in owners.values()])
    names = {path: new for pair, new in zip(owners.items(), new_names, strict=True) for path in pair}
    for path in sorted(names, key=lambda path: -path.pathElementCount):
        _rename_prim(stage.GetPrimAtPath(path), names[path])


def _rename_prim(prim: Usd.Prim, name: str) -> None:
    """One that another layer defines, or that the file's users name as its root, gets only a name to display."""
    editor = Usd.NamespaceEditor(prim.GetStage())
    if prim.GetName() == Tf.MakeValidIdentifier(name):
        return
    editor.RenamePrim(prim, _free_path(prim.GetStage(), prim.GetParent().GetPath(), name).name)
    is_local = all(spec.layer == prim.GetStage().GetRootLayer() for spec in prim.GetPrimStack())
    if is_local and not prim.GetPath().IsRootPrimPath() and editor.CanApplyEdits():
        editor.ApplyEdits()
    else:
        prim.SetDisplayName(name)
