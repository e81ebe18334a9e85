"""Cameras for a job. An option names an object, or describes a camera that is none, such as the viewport's."""

import difflib
import math
import re
from dataclasses import dataclass, fields, replace
from typing import Self

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Euler, Matrix, Vector

from gesso_backend.core.data import SceneCamera
from gesso_backend.core.errors import Code, GessoError

ASPECT = "gesso_aspect"  # on a camera's data: its frame's, instead of the render's

_SENSOR = 36.0  # millimetres
_FITS = ("AUTO", "HORIZONTAL", "VERTICAL", "INSIDE")
_EXAMPLE = "location=0,-5,1.6 rotation=90,0,0 lens=35"


@dataclass(frozen=True)
class Description:
    """In Blender's terms, with degrees for the rotation. It is orthographic if it has an `ortho_scale`."""

    location: tuple[float, ...] = (0, 0, 0)
    rotation: tuple[float, ...] = (0, 0, 0)
    lens: float = 50
    ortho_scale: float = 0
    shift: tuple[float, ...] = (0, 0)
    aspect: float = 1
    sensor_fit: str = "AUTO"
    clip: tuple[float, ...] = (0.1, 1000)

    def __str__(self) -> str:
        def text(value: str | float | tuple[float, ...]) -> str:
            return (
                value if isinstance(value, str) else ",".join(f"{round(each, 6) + 0:.12g}" for each in np.ravel(value))
            )

        values = {entry.name: (text(getattr(self, entry.name)), text(entry.default)) for entry in fields(self)}  # type: ignore[arg-type]
        return " ".join(f"{name}={own}" for name, (own, usual) in values.items() if own != usual or name == "location")

    @classmethod
    def parse(cls, text: str) -> Self:
        defaults, values = vars(cls()), {}
        before, *pairs = re.split(r"(\w+)\s*=", text.lower())
        try:
            for name, value in zip(pairs[::2], pairs[1::2], strict=True):
                if before.strip() or name in values or name not in defaults:
                    raise ValueError(f"it may have one each of {', '.join(defaults)}")
                values[name] = _value(name, value.strip().strip(" ,;()"), defaults[name])
            found = cls(**values)  # type: ignore[arg-type]
            if min(found.lens, found.aspect, found.clip[1] - found.clip[0]) <= 0 or found.ortho_scale < 0:
                raise ValueError("its lens, scale, aspect and range of clipping must be above 0")
        except ValueError as error:
            cause = f'The camera "{text[:80]}" cannot be read: {error}.'
            raise GessoError(Code.OPTION, cause, f'Describe one as "{_EXAMPLE}".') from error
        return found

    @classmethod
    def placed(cls, matrix: Matrix) -> Self:
        turn = matrix.to_quaternion().to_euler()
        return cls(matrix.translation[:], tuple(map(math.degrees, turn)))

    def moved(self, offset: Vector) -> Self:
        return replace(self, location=tuple(np.add(self.location, offset)))

    @property
    def matrix(self) -> Matrix:
        return Matrix.LocRotScale(self.location, Euler(np.radians(self.rotation)), None)


def _value(name: str, text: str, default: object) -> str | float | tuple[float, ...]:
    if isinstance(default, str):
        if text.upper() not in _FITS:
            raise ValueError(f"{name} must be one of {', '.join(_FITS)}")
        return text.upper()
    words, count = re.split(r"[\s,]+", text), np.size(default)  # type: ignore[arg-type]
    if len(words) != count or not all(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d\d?)?", word) for word in words):
        raise ValueError(f"{name} must be {f'{count} numbers' if count > 1 else 'a number'}, with points for decimals")
    return tuple(map(float, words)) if count > 1 else float(text)


def is_description(text: str) -> bool:
    return "=" in text and text not in bpy.data.objects


def describe(text: str) -> Description:
    """Of the camera that an option holds."""
    if is_description(text):
        return Description.parse(text)
    if not (obj := bpy.data.objects.get(text)):
        known = [each.name for each in bpy.data.objects if each.type == "CAMERA"]
        near = difflib.get_close_matches(text, known, n=1)
        remedy = f'Did you mean "{near[0]}"?' if near else f'Name one, or describe one as "{_EXAMPLE}".'
        raise GessoError(Code.INPUT, f'There is no camera named "{text}".', remedy)
    return of_object(obj)


def of_object(obj: Object) -> Description:
    if obj.type != "CAMERA":
        raise GessoError(Code.INPUT, f'"{obj.name}" is not a camera.')
    data, render = obj.data, bpy.context.scene.render
    if data.type not in ("PERSP", "ORTHO"):
        cause = f'The camera "{obj.name}" is {"panoramic" if data.type == "PANO" else "a custom one"}.'
        raise GessoError(Code.INPUT, cause, "Make it perspective or orthographic.")
    sensor = data.sensor_height if data.sensor_fit == "VERTICAL" else data.sensor_width
    aspect = render.resolution_x * render.pixel_aspect_x / (render.resolution_y * render.pixel_aspect_y)
    return replace(
        Description.placed(obj.matrix_world),
        lens=data.lens * _SENSOR / sensor,
        ortho_scale=data.ortho_scale if data.type == "ORTHO" else 0,
        shift=(data.shift_x, data.shift_y),
        aspect=data.get(ASPECT, aspect),
        sensor_fit=data.sensor_fit,
        clip=(data.clip_start, data.clip_end),
    )


def current() -> str:
    """For an option: what the viewport shows, or without a window the scene's camera."""
    context = bpy.context
    areas = (
        [] if bpy.app.background else [area for each in context.window_manager.windows for area in each.screen.areas]
    )
    views = [area for area in areas if area.type == "VIEW_3D"]
    if not (area := max(views, key=lambda area: (area == context.area, area.width * area.height), default=None)):
        only = [obj for obj in context.scene.objects if obj.type == "CAMERA"]
        if not (camera := context.scene.camera or (only[0] if len(only) == 1 else None)):
            raise GessoError(
                Code.INPUT, "The scene has no active camera.", f'Name one, or describe one as "{_EXAMPLE}".'
            )
        return camera.name
    space = area.spaces.active
    view = space.region_3d
    if view.view_perspective == "CAMERA" and space.camera and space.camera.type == "CAMERA":
        return space.camera.name
    view.update()
    width, height = 2 / view.window_matrix[0][0], 2 / view.window_matrix[1][1]
    matrix, span = view.view_matrix.inverted(), max(width, height)
    if not view.is_perspective:  # which shows as much behind its place as before it
        matrix = matrix @ Matrix.Translation((0, 0, space.clip_end / 2))
    lens = {"lens": _SENSOR / span} if view.is_perspective else {"ortho_scale": span}
    frame = replace(Description.placed(matrix), aspect=width / height, clip=(space.clip_start, space.clip_end))
    return str(replace(frame, sensor_fit="INSIDE", **lens))


def read(text: str) -> SceneCamera:
    """In the world, with a matrix of float64."""
    own, name = describe(text), "The view" if is_description(text) else f'The camera "{text}"'
    (matrix := np.array(own.matrix, float))[:3, 3] = own.location
    span, (x, y), (start, end) = own.ortho_scale or _SENSOR / own.lens, own.shift, own.clip
    return SceneCamera(name, matrix, not own.ortho_scale, span, x, y, own.aspect, own.sensor_fit, start, end)


def new_object(name: str, camera: SceneCamera) -> Object:
    """Not yet in any collection."""
    data = bpy.data.cameras.new(name)
    data.type, data.sensor_width, data.sensor_height = "PERSP" if camera.perspective else "ORTHO", _SENSOR, _SENSOR
    data.sensor_fit = "AUTO" if camera.sensor_fit == "INSIDE" else camera.sensor_fit
    setattr(data, *(("lens", _SENSOR / camera.span) if camera.perspective else ("ortho_scale", camera.span)))
    data.shift_x, data.shift_y, data[ASPECT] = camera.shift_x, camera.shift_y, float(camera.aspect)
    data.clip_start, data.clip_end, data.display_size = camera.clip_start, camera.clip_end, 0.4
    obj = bpy.data.objects.new(name, data)
    obj.matrix_world = Matrix(camera.matrix.tolist())
    return obj
