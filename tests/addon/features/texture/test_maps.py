"""PBR and the other maps, in the material and in files."""

import io
import json
import struct

import bpy
import numpy as np
import pytest
from PIL import Image

import gesso
from gesso.scene.shading import materials
from tests.support import files, hero, scenes
from tests.support.scenes import add, near, noise_image, paint, textured, transform_uvs


def texel(file):
    return tuple(np.median(np.array(Image.open(file).convert("RGBA")), axis=(0, 1)))


def glb_textures(path):
    """By their role in the first material, read without Blender."""
    data = path.read_bytes()
    (length,) = struct.unpack_from("<I", data, 12)
    tree, binary = json.loads(data[20 : 20 + length]), data[28 + length :]
    roles, found = tree["materials"][0] | tree["materials"][0]["pbrMetallicRoughness"], {}
    for role in (role for role in roles if role.endswith("Texture")):
        view = tree["bufferViews"][tree["images"][tree["textures"][roles[role]["index"]]["source"]]["bufferView"]]
        found[role] = texel(io.BytesIO(binary[view["byteOffset"] :][: view["byteLength"]]))
    return found, roles


def test_the_estimators_values_arrive_in_a_glb_and_data_maps_are_non_color(marigold, tmp_path):
    result = paint(add(), pbr=True, normal_map=True, occlusion=True)
    assert [image.colorspace_settings.name for image in result.images] == ["sRGB"] + ["Non-Color"] * 4
    assert result.recipe["models"][-1]["repository"] == "prs-eth/marigold-iid-appearance-v1-1"
    files.write(tmp_path / "cube.glb")
    found, material = glb_textures(tmp_path / "cube.glb")
    assert found["metallicRoughnessTexture"][1:3] == pytest.approx((204, 26), abs=2)
    assert (material.get("roughnessFactor", 1), material.get("metallicFactor", 1)) == (1, 1)
    assert found["baseColorTexture"][:3] == near((102, 13, 13))
    assert (found["normalTexture"][:3], found["occlusionTexture"][0]) == (near((128, 128, 255)), near(255))


def test_occlusion_darkens_a_corner_and_not_the_open_floor():
    floor, wall = add("plane", size=4), add(location=(1, 0, 1), scale=(1, 2, 1))
    image = next(image for image in paint([floor, wall], occlusion=True).images if "Plane_occlusion" in image.name)
    far, corner, beneath = scenes.pixels(image)[64, [2, 62, 100], 0] / 255
    assert (far > 0.8, corner, beneath) == (True, pytest.approx(0.5, abs=0.1), 0)


def test_the_normal_map_leans_away_from_what_is_brighter():
    colour, normal = map(scenes.pixels, paint(add("plane", rotation=(0, 0, 1.0)), "stripes", normal_map=True).images)
    for channel, axis in ((0, 1), (1, 0)):
        slope = np.gradient(colour[..., 0].astype(float), axis=axis)
        assert np.corrcoef(slope.ravel(), normal[..., channel].ravel())[0, 1] < -0.8


@pytest.mark.parametrize(
    ("preset", "expected"),
    [
        (
            "gltf",
            {
                "Oak_baseColor": (102, 13, 13),
                "Oak_occlusionRoughnessMetallic": (255, 204, 26),
                "Oak_normal": (90, 60, 230),
            },
        ),
        ("unreal", {"T_Oak_BC": (102, 13, 13), "T_Oak_ORM": (255, 204, 26), "T_Oak_N": (90, 195, 230)}),
        ("unity", {"Oak_BaseMap": (102, 13, 13), "Oak_MaskMap": (26, 255, 255, 51), "Oak_Normal": (90, 60, 230)}),
    ],
)
def test_presets_pack_and_name_the_maps_with_the_artists_own_normal_map(marigold, tmp_path, preset, expected):
    Image.new("RGB", (8, 8), (90, 60, 230)).save(tmp_path / "sculpt.png")
    cube = add(material=textured("Oak", bpy.data.images.load(str(tmp_path / "sculpt.png")), into="Normal"))
    paint(cube, pbr=True)
    exported = gesso.export_textures(cube, tmp_path / "out ü", preset)
    assert {path.stem: texel(path) for path in exported.files} == {
        name: near((*rgb, 255)[:4]) for name, rgb in expected.items()
    }
    assert (exported.notes, sorted((tmp_path / "out ü").iterdir())) == ([], sorted(exported.files))


def test_a_template_names_each_tile_and_stays_in_its_folder(tmp_path):
    transform_uvs(cube := add(name="../a/{map}"), hero.two_tiles)
    paint(cube)
    exported = gesso.export_textures(cube, tmp_path, "unreal", "{object}-{map}")
    assert [path.relative_to(tmp_path).as_posix() for path in exported.files] == [
        f"_a_map_-BC.{n}.png" for n in (1001, 1002)
    ]
    with pytest.raises(gesso.GessoError, match=r"The template has \{objekt\}"):
        gesso.export_textures(cube, tmp_path, template="{objekt}")


def test_an_export_overwrites_neither_the_artists_file_nor_itself(tmp_path):
    cube = add(material=textured("Oak", noise_image(own := tmp_path / "Oak_baseColor.png")))
    paint(cube, normal_map=True)
    before = own.read_bytes()
    with pytest.raises(gesso.GessoError, match=r"or a file that it uses: .*Oak_baseColor"):
        gesso.export_textures(cube, tmp_path)
    with pytest.raises(gesso.GessoError, match=r"Two textures would be named Oak\.png"):
        gesso.export_textures(cube, tmp_path, template="{name}")
    assert (own.read_bytes(), list(tmp_path.iterdir())) == (before, [own])


def test_job_1_skin_a_finished_hero_prop(marigold, tmp_path):
    chest = hero.chest(sculpt := noise_image(tmp_path / "sculpt.png"))
    before, (iron, wood) = scenes.artists_data(chest), chest.data.materials
    drafts = paint(chest, "", prompts={wood: "red", iron: "grey"}, takes=4, size=256).takes
    gesso.show_take(chest, drafts[2])
    finished = gesso.finish(chest, pbr=True, views=None, refine=True)
    assert len(finished.images) == 6
    assert sculpt in materials.images_in(wood)
    assert "It was painted in the current pose, which hides less than the rest pose." in finished.notes
    points, colours = scenes.surface_colours(chest)
    underside, inside_of_lid = points[:, 2] < 1e-4, (points[:, 2] > 1.1) & (np.abs(points[:, 1] - 1) < 1e-4)
    assert [tuple(np.median(colours[where], axis=0)) for where in (underside, inside_of_lid)] == [
        near((102, 13, 13))
    ] * 2

    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "chest.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "chest.blend"))
    chest = bpy.data.objects["Chest"]
    scenes.select_faces(chest, lambda centre: centre.y < -1.04)
    repaint = paint(chest, "blue", faces="selected", pbr=True)
    for take, lock in ((finished.takes[0], (64, 64, 64)), (repaint.takes[0], (13, 13, 102))):
        gesso.show_take(chest, take)
        points, now = scenes.surface_colours(chest)
        assert np.array_equal(now[points[:, 1] > -0.999], colours[points[:, 1] > -0.999])
        assert tuple(np.median(now[points[:, 1] < -1.099], axis=0)) == near(lock)

    assert scenes.artists_data(chest) == before
    assert len(gesso.export_textures(chest, tmp_path / "textures", "unreal").files) == 5
    files.write(tmp_path / "chest.glb")
    (back,) = files.read(tmp_path / "chest.glb")
    assert (back.data.materials.keys(), len(back.data.uv_layers), back.parent.type) == (["Iron", "Wood"], 2, "ARMATURE")
