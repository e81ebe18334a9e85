"""Finding a row's problems without a model, and what tells whether it has changed."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import bpy

from gesso.batching.export_kind import EXPORT
from gesso.batching.messages import Checked, RowJob, WorkerRequest
from gesso.batching.worker import opening
from gesso.batching.worker.digests import scene_digest
from gesso.scene.images import picture_files
from gesso.scene.io import map_files
from gesso.scene.io.engines import parts
from gesso.scene.io.files import referred_to, require_support
from gesso_backend.core import disk
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import PICTURES, Options, Refers, texts_of

# Other formats can refer to further files, so what Blender made of them counts too.
_SELF_CONTAINED = (".glb", ".usdz", ".stl", ".ply", ".splat", ".spz", ".sog")


def check(request: WorkerRequest) -> Checked:
    job, row = request.job, opening.open_row(request)
    options = row.options
    row.feature.check_scene(row.objects, options)
    options.require_room_in(job.suffix)
    require_support(job.suffix)
    if job.preset:
        map_files.check(job.preset, job.template or None)
    models = options.models(request.local_models)
    # Files count by their contents, so that a project can move.
    asked, files, meshes = _changed(options), _input_files(job), options.referring(Refers.OBJECT)
    for name in options.referring(*PICTURES) + meshes:
        given = job.options[name] if name in meshes and name in job.options else asked.get(name)
        if paths := [Path(text) for text in texts_of(given) if Path(text).is_absolute()]:
            for path in () if name in meshes else paths:
                _require_readable(path)
            asked[name], files = [path.name for path in paths], files + paths
    if row.feature.kind is EXPORT:
        parts.gather(row.objects)  # which checks them
    else:
        row.feature.steps(row.objects, options, previews=False)  # which reads the scene, and finds what is wrong there
    opened = row.opened.file  # which was hashed as it was read
    hashes = [str(opened.sha256 if opened and file == opened.path else disk.sha256(file)) for file in files]
    uses_an_image = any(getattr(options, name) in bpy.data.images for name in options.referring(Refers.PICTURE_OR_DATA))
    if (uses_an_image or Path(job.file).suffix.lower() not in _SELF_CONTAINED) and (in_scene := scene_digest(row)):
        hashes.append(in_scene)
    whole = hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()
    return Checked(asked, whole, [*map(str, files + row.opened.reads + referred_to())], models)


def _changed(options: Options) -> dict[str, Any]:
    """So that a later Gesso's new options do not make every row look changed."""
    known = options.definitions()
    changed = {name: value for name, value in asdict(options).items() if value != known[name].default}
    return json.loads(json.dumps(changed))  # as a record holds them


def _input_files(job: RowJob) -> list[Path]:
    """With the pictures and the libraries that the input refers to."""
    if not job.file:
        return []
    linked = [each.filepath for each in (*bpy.data.images, *bpy.data.libraries) if not each.packed_file]
    found = {picture_files.picture_path(name) for name in linked if name}
    return [Path(job.file), *sorted(path for path in found if path.is_file())]


def _require_readable(picture: Path) -> None:
    if picture.suffix.lower() in (".png", ".jpg", ".jpeg", ".webp"):  # which Blender reads as well as the backend does
        image = bpy.data.images.load(str(picture))
        whole = image.size[0]
        bpy.data.images.remove(image)
        if not whole:
            raise GessoError(Code.FILE, f"The picture {picture.name} is damaged.")
