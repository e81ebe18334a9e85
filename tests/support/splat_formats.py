"""Writers of the formats that Gesso only reads, from their specifications. They share no code with the product."""

import io
import json
import struct
import zipfile

import numpy as np
from PIL import Image

KHR = "KHR_gaussian_splatting"
C0 = 0.28209479177387814


def smallest_three(rotations):
    """In 0..1, and the index of the largest."""
    largest = np.abs(rotations).argmax(1)
    three = [np.delete(each * np.sign(each[index]), index) for each, index in zip(rotations, largest, strict=True)]
    return np.array(three) / 2**0.5 + 0.5, largest


def fractions(values):
    low, high = values.min(0), values.max(0)
    return (values - low) / np.maximum(high - low, 1e-12), low, high


def compressed_ply_bytes(splats, colour_ranges=True):
    def word(values, widths):
        return sum(
            round(v * (2**w - 1)) << sum(widths[i + 1 :]) for i, (v, w) in enumerate(zip(values, widths, strict=True))
        )

    chunks, words = [], []
    for some in (splats[start : start + 256] for start in range(0, len(splats), 256)):
        srgb = some.sh_coeffs[:, 0] * C0 + 0.5
        (places, *first), (sizes, *second), (colours, *third) = map(fractions, (some.means, np.log(some.scales), srgb))
        chunks.append(np.concatenate(first + second + third if colour_ranges else first + second))
        rgba = np.c_[colours if colour_ranges else srgb, some.opacities]
        for place, size, three, largest, colour in zip(
            places, sizes, *smallest_three(some.rotations), rgba, strict=True
        ):
            turn = int(largest) << 30 | word(three, [10] * 3)
            words.append([word(place, [11, 10, 11]), turn, word(size, [11, 10, 11]), word(colour, [8] * 4)])
    rest = splats.sh_coeffs[:, 1:].transpose(0, 2, 1).reshape(len(splats), -1)
    groups = ["xyz", ["scale_x", "scale_y", "scale_z"], "rgb" if colour_ranges else ""]
    lines = ["ply", "format binary_little_endian 1.0", f"element chunk {len(chunks)}"]
    lines += [f"property float {end}_{name}" for group in groups for end in ("min", "max") for name in group]
    lines += [f"element vertex {len(splats)}"]
    lines += [f"property uint packed_{name}" for name in ("position", "rotation", "scale", "color")]
    if rest.size:
        lines += [f"element sh {len(splats)}", *(f"property uchar f_rest_{index}" for index in range(rest.shape[1]))]
    tables = np.array(chunks, "<f4"), np.array(words, "<u4"), ((rest / 8 + 0.5) * 256).astype("u1")
    return "\n".join([*lines, "end_header", ""]).encode() + b"".join(table.tobytes() for table in tables)


def webp(rows, width=8):
    """Of (pixels, 3 or 4) bytes."""
    pixels = np.pad(rows.round(), ((0, -len(rows) % width), (0, 0))).astype("u1").reshape(-1, width, rows.shape[1])
    Image.fromarray(pixels).save(file := io.BytesIO(), "WEBP", lossless=True, exact=True, method=0)
    return file.getvalue()


def decode_webp(file):
    try:
        return np.array(Image.open(io.BytesIO(file)).convert("RGBA"))
    except OSError as error:
        raise ValueError("has a damaged picture") from error


def sog_files(splats, version=2):
    """By name. Each splat has its own set of harmonics in the palette, in the reverse order."""

    def coded(values):
        shares, low, high = fractions(values.reshape(-1) if version == 2 or values.ndim == 3 else values)
        ends = {"mins": low.tolist(), "maxs": high.tolist()}
        entry = {"codebook": np.linspace(high, low, 256).tolist()} if version == 2 else ends
        return entry, 255 * (1 - shares if version == 2 else shares).reshape(values.shape)

    places, low, high = fractions(np.sign(splats.means) * np.log1p(np.abs(splats.means.astype(float))))
    upper, lower = np.divmod((65535 * places).round(), 256)
    three, largest = smallest_three(splats.rotations)
    scales, sizes = coded(np.log(splats.scales))
    if version == 2:
        sh0, rgb = coded(splats.sh_coeffs[:, 0])
        rgba = np.c_[rgb, 255 * splats.opacities]
    else:
        logits = np.log(splats.opacities / (1 - splats.opacities)).clip(-5, 5)
        sh0, rgba = coded(np.c_[splats.sh_coeffs[:, 0], logits])
    pictures = {"l": webp(lower), "u": webp(upper), "q": webp(np.c_[255 * three, 252 + largest])}
    pictures |= {"s": webp(sizes), "c": webp(rgba)}
    meta = {
        "means": {"mins": low.tolist(), "maxs": high.tolist(), "files": ["l.webp", "u.webp"]},
        "quats": {"files": ["q.webp"]},
        "scales": scales | {"files": ["s.webp"]},
        "sh0": sh0 | {"files": ["c.webp"]},
    }
    if splats.degree:
        entry, palette = coded(splats.sh_coeffs[::-1, 1:])
        labels = np.arange(len(splats))[::-1]
        pictures["p"] = webp(palette.reshape(-1, 3), 64 * palette.shape[1])
        pictures["n"] = webp(np.c_[labels % 256, labels // 256, 0 * labels])
        meta["shN"] = entry | {"files": ["p.webp", "n.webp"], "count": len(splats), "bands": splats.degree}
    if version == 2:
        meta |= {"version": 2, "count": len(splats)}
    else:
        meta["means"]["shape"] = [len(splats), 3]
    return {f"{name}.webp": file for name, file in pictures.items()} | {"meta.json": json.dumps(meta).encode()}


def zipped(files, folder=""):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as bundle:
        for name, content in files.items():
            bundle.writestr(zipfile.ZipInfo(folder + name), content)
    return file.getvalue()


def gltf_attributes(splats):
    names = [f"SH_DEGREE_{degree}_COEF_{n}" for degree in range(splats.degree + 1) for n in range(2 * degree + 1)]
    own = {"SCALE": splats.scales, "ROTATION": splats.rotations[:, [1, 2, 3, 0]], "OPACITY": splats.opacities[:, None]}
    own |= dict(zip(names, splats.sh_coeffs.transpose(1, 0, 2), strict=True))
    return {"POSITION": splats.means} | {f"{KHR}:{name}": values for name, values in own.items()}


def glb_bytes(attributes, settings=(), **tree):
    """Integers are normalised, but for positions and scales. `tree` replaces top-level entries."""
    codes = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "float32": 5126}
    data, views, accessors = b"", [], []
    for name, values in attributes.items():
        views.append({"buffer": 0, "byteOffset": len(data), "byteLength": values.nbytes})
        data += values.tobytes() + bytes(-values.nbytes % 4)
        accessors.append(
            {
                "bufferView": len(accessors),
                "componentType": codes[values.dtype.name],
                "count": len(values),
                "type": f"VEC{values.shape[1]}" if values.shape[1] > 1 else "SCALAR",
                "normalized": values.dtype.kind != "f" and not name.endswith(("POSITION", "SCALE")),
            }
        )
    primitive = {
        "mode": 0,
        "attributes": {name: index for index, name in enumerate(attributes)},
        "extensions": {KHR: {"kernel": "ellipse", "colorSpace": "srgb_rec709_display", **dict(settings)}},
    }
    whole = {
        "asset": {"version": "2.0"},
        "extensionsUsed": [KHR],
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [primitive]}, {"primitives": [{"attributes": {"POSITION": 0}}]}],
        "buffers": [{"byteLength": len(data)}],
        "bufferViews": views,
        "accessors": accessors,
    }
    text = json.dumps(whole | tree).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(data), b"BIN") + data
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks
