"""Finding a row's problems without a model, and what tells whether it has changed."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import bpy

from gesso.batching.messages import Checked, RowJob, WorkerRequest
from gesso.batching.worker import opening
from gesso.batching.worker.digests import scene_digest
from gesso.batching.worker.opening import Opened
from gesso.features.mesh import api as mesh_api
from gesso.features.texture import api as texture_api
from gesso.scene.images import picture_files
from gesso.scene.io import map_files
from gesso.scene.io.files import referred_to, require_support
from gesso_backend.core import disk
from gesso_backend.core.errors import Code, GessoError
from gesso_backend.core.options import Options
from gesso_backend.features.texture.spec import TextureOptions

# Other formats can refer to further files, so what Blender made of them counts too.
_SELF_CONTAINED = (".glb", ".usdz", ".stl", ".ply", ".splat", ".spz", ".sog")


def check(worker_request: WorkerRequest) -> Checked:
    job, opened = worker_request.job, opening.open_task(worker_request)
    options = opened.options
    if isinstance(options, TextureOptions):
        texture_api.check_inputs(opened.objects, options)
    else:
        mesh_api.check_inputs(options)
    if job.suffix != ".blend" and ((options.takes or 1) > 1 or getattr(options, "splats", False)):
        raise GessoError(Code.OPTION, "Only a .blend holds several takes, or both a mesh and its splats.")
    require_support(job.suffix)
    if job.preset:
        map_files.check(job.preset, job.template or None)
    models = _models(opened, worker_request.local_models)

    # Files count by their contents, so that a project can move.
    asked, files = _changed(options), _input_files(job)
    for name in (*options.files, "mask", "like"):
        given = job.options.get(name) if name == "like" and name in job.options else asked.get(name)
        if paths := [Path(text) for text in opening.texts_of(given) if Path(text).is_absolute()]:
            for path in paths if name != "like" else ():
                _require_readable(path)
            asked[name], files = [path.name for path in paths], files + paths
    opened.work()
    hashes = [str(disk.sha256(file)) for file in files]
    in_one_file = (
        Path(job.file).suffix.lower() in _SELF_CONTAINED and getattr(options, "mask", "") not in bpy.data.images
    )
    if not in_one_file and (in_scene := scene_digest(options)):
        hashes.append(in_scene)
    whole = hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()
    return Checked(asked, whole, [*map(str, files + (opened.file.files if opened.file else referred_to()))], models)


def _changed(options: Options) -> dict[str, Any]:
    """So that a later Gesso's new options do not make every row look changed."""
    known = options.definitions()
    return json.loads(
        json.dumps({name: value for name, value in asdict(options).items() if value != known[name].default})
    )


def _models(opened: Opened, local: bool) -> list[str]:
    """The image model first, since it takes longest to load."""
    options = opened.options
    if isinstance(options, TextureOptions):
        painter = options.candidates()[0].name if local else options.model
        return [painter, json.dumps(sorted(options.loras)), ""]
    if options.source:
        return []
    if not local:
        return [options.painter, "[]", options.model]
    mesh_api.check_models(options)
    return [
        TextureOptions("any", options.painter).candidates()[0].name,
        "[]",
        options.candidates()[0].name,
    ]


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
