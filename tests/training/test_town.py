"""The town model's converter, training and measures, on a town that the tests make."""

import math

import numpy as np
import pyogrio
import pytest
import shapely
import torch

from gesso_backend.core.registry import catalogue, scanning, user_models
from gesso_backend.core.towns.ground_plans import BUILDING, GROUND, PAVEMENT, ROAD, WATER
from gesso_backend.features.town.spec import TownOptions
from gesso_backend.models.pyramid_diffusion.checkpoints import Scale, load_scales
from gesso_backend.models.pyramid_diffusion.network import ScaleConfig, ScaleDenoiser
from training.optimiser import Budget
from training.rng import Rng
from training.town import measures
from training.town.__main__ import main
from training.town.denoiser import train_scale
from training.town.patches import Patches
from training.town.windows import ScaleWindows

RNG = Rng(torch.device("cpu"))


def grid_town(side=512):
    classes = np.full((side, side), BUILDING, np.uint8)
    is_road = np.arange(side) % 32 < 8
    classes[is_road] = classes[:, is_road] = ROAD
    return classes


def grid_patches(side):
    return Patches(grid_town(side)[None], np.uint8(12) * (grid_town(side)[None] == BUILDING), np.array([3], np.uint8))


@pytest.fixture
def data(tmp_path):
    """From tiles at 60 degrees north, where a metre is two of Web Mercator's. The street runs at 30 degrees."""
    centre = 6378137 * np.array([math.radians(10), math.asinh(math.tan(math.radians(60)))])
    layers = {
        "transportation": (shapely.LineString([(-300, 0), (300, 0)]), "class", "minor"),
        "building": (shapely.box(10, 20, 50, 40), "render_height", 21.0),
        "water": (shapely.box(-90, -90, -50, -50), "class", "lake"),
    }
    for layer, (shape, name, value) in layers.items():
        placed = shapely.transform(shapely.affinity.rotate(shape, 30, (0, 0)), lambda points: 2 * points + centre)
        written = {"driver": "MVT", "layer": layer, "crs": "EPSG:3857", "geometry_type": shape.geom_type}
        column = np.array([value], object if name == "class" else float)
        pyogrio.raw.write(
            tmp_path / layer,
            shapely.to_wkb([placed]),
            [column],
            [name],
            dataset_options={"MINZOOM": "14", "MAXZOOM": "14", "COMPRESS": "NO"},
            **written,
        )
        for file in (tmp_path / layer).rglob("*.pbf"):  # a tile is its layers, one after another
            (tile := tmp_path / "tiles" / file.relative_to(tmp_path / layer)).parent.mkdir(parents=True, exist_ok=True)
            with tile.open("ab") as joined:
                joined.write(file.read_bytes())
    (tmp_path / "places.csv").write_text("name,latitude,longitude,style\nHome,60,10,village\n")
    main(["convert", *(str(tmp_path / name) for name in ("tiles", "places.csv", "data"))])
    return tmp_path / "data"


def test_tiles_become_a_plan_in_metres_with_its_street_on_the_grid(data, capsys):
    patches = Patches.load(data)
    classes, heights = (np.rot90(each[0], -1) for each in (patches.classes, patches.heights))
    assert classes[506:518, 400].tolist() == [GROUND, *[PAVEMENT] * 2, *[ROAD] * 6, *[PAVEMENT] * 2, GROUND]
    assert (classes[482, 542], heights[482, 542], classes[582, 442]) == (BUILDING, 21, WATER)
    assert (classes == BUILDING).sum() == pytest.approx(800, rel=0.05)
    for row, target, message in [
        ("60,10,village", data, "there already"),
        ("10,60,village", data / "b", "show nothing"),
        ("60,10,gothic", data / "b", "one of"),
        ("60,,village", data / "b", "Row 2"),
    ]:
        (places := data.parent / "places.csv").write_text(f"latitude,longitude,style\n{row}\n")
        with pytest.raises(SystemExit, match="1"):
            main(["convert", str(data.parent / "tiles"), str(places), str(target)])
        assert message in capsys.readouterr().err


@pytest.mark.slow
def test_one_command_fine_tunes_the_bundled_model_and_the_library_takes_it(data, home):
    main(["tune", str(data), str(folder := data.parent / "home-town"), "--seconds=1", "--batch=2", "--device=cpu"])
    tuned, bundled = load_scales(folder), load_scales(catalogue.model("starter-town").paths()["base"])
    for new, old in zip(tuned, bundled, strict=True):
        assert new.windows > old.windows
        assert 0 < (new.network.head.weight - old.network.head.weight).norm() < 0.2 * old.network.head.weight.norm()
    assert [style for style, layout in tuned[0].layouts.items() if layout != bundled[0].layouts[style]] == ["village"]
    assert set(tuned[0].styles_with_heights) == {*bundled[0].styles_with_heights, "village"}
    user_models.remember(scanning.scan(folder), ())
    assert TownOptions(model="home-town").chosen_model().paths() == {"base": folder}
    assert TownOptions().chosen_model().name == "starter-town"


def test_a_scale_learns_and_is_saved(tmp_path):
    torch.manual_seed(0)
    scale = Scale(ScaleDenoiser(config := ScaleConfig(1, 0, 16, (16,))))
    losses = train_scale(scale, ScaleWindows(grid_patches(64), config, RNG), tmp_path, Budget(steps=80), 8, 2e-2)
    assert np.mean(losses[-10:]) < 0.25 * losses[0]
    (saved,) = load_scales(tmp_path)
    assert (saved.windows, saved.styles_with_heights) == (640, ["old town"])


def test_a_windows_coarser_cells_lie_over_its_own():
    torch.manual_seed(0)
    fine, coarse, _ = ScaleWindows(grid_patches(128), ScaleConfig(1, 2, 32, (16,)), RNG).draw(32)
    assert (fine[:, ::2, ::2] == coarse).float().mean() > 0.98


def test_the_measures_on_known_plans():
    whole, parted = grid_town(), grid_town()
    parted[:, 264:288] = WATER
    assert (measures.streets_joined(whole), measures.streets_joined(parted)) == (1, pytest.approx(0.55, abs=0.02))
    assert measures.blocks_a_hectare(whole) == pytest.approx(256 / 26.2144)
    assert measures.edge_distance(whole, whole) == 0
    assert measures.edge_distance(whole, np.where(whole == ROAD, WATER, GROUND)) == pytest.approx(1)
    assert measures.seam_ratios([whole], range(8, 512, 32)) == pytest.approx((33, 47 / 15))
    assert measures.likeness_to_training([whole.T[8:136, :128]], [whole]).tolist() == [1]
    features = torch.randn(300, 4, generator=torch.Generator().manual_seed(0))
    assert measures.frechet_distance(features + 1, features) == pytest.approx(4, abs=1e-3)
    assert measures.mmd(features, features) == pytest.approx(0, abs=1e-6)
    assert measures.mmd(features + 1, features) > 0.1
