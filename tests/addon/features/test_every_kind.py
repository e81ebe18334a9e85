"""What every kind of job must do. A new entry in the lists is tested at once."""

import importlib
import os
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest

import gesso
from gesso import cli, feature_list
from gesso.api.feature import features
from gesso.batching.row_jobs import job_for
from gesso.batching.spreadsheets import RowInput
from gesso.cli.command import Command
from gesso_backend.core import framing, job_kinds, recipes
from gesso_backend.core.options import PICTURES, NamedTexts, Numbers, Refers, WeightedNames
from gesso_backend.core.registry import catalogue
from gesso_backend.features.texture.spec import TextureOptions
from tests.support import ROOT, files, random_shape_generators, scenes

every_kind = pytest.mark.parametrize("kind", job_kinds.kinds().values(), ids=job_kinds.kinds())
# For the kinds that have these options. The stand-in models know the prompt.
SMALL = {"prompt": "red cup", "size": 64, "views": 1, "refine": False, "triangles": 500, "painter": "starter"}
SMALL |= {"count": 200, "iterations": 0, "seed": 3}


REQUIRED = {"project": {"image": str(ROOT / "docs/images/panel.jpg"), "camera": "location=0,0,3"}}
REQUIRED["relief"] = {"image": REQUIRED["project"]["image"]}


def small(kind):
    own = {name: value for name, value in SMALL.items() if name in kind.options.definitions()}
    return own | REQUIRED.get(kind.name, {})


def other_value(option, folder):
    """As a person would type it."""
    if isinstance(option, WeightedNames | NamedTexts):
        return "ink:0.5" if isinstance(option, WeightedNames) else "Lid=gold"
    if isinstance(option, Numbers):
        return "x".join(["40"] * max(option.counts))
    if option.refers == Refers.CAMERA:
        return "location=0,-5,1.6 rotation=90,0,0"
    if option.refers and option.refers != Refers.DATA:
        (file := folder / "Zoé's picture.png").touch()
        return str(file)
    if option.limits:
        return option.limits[1]
    return not option.default if option.kind is bool else [*(option.choices or ["mossy, old"])][-1]


def variations(kind, folder):
    """Each option in turn, at another value than its default. Yields its name, the keywords and the options."""
    for name, option in kind.options.definitions().items():
        if option.refers != Refers.INPUT:
            given = small(kind) | {name: other_value(option, folder)}
            yield name, given, kind.options(**given)


def arguments(kind, given):
    for name, value in given.items():
        option, flag = kind.options.definitions()[name], name.replace("_", "-")
        if option.kind is bool:
            yield f"--{flag}" if value else f"--no-{flag}"
        else:
            yield from (option.flag or f"--{flag}", str(value))


def test_the_two_lists_agree():
    assert {name: feature.kind for name, feature in features().items()} == job_kinds.kinds()
    for kind in job_kinds.kinds().values():
        assert callable(getattr(gesso, kind.name))
        for name, option in kind.options.definitions().items():
            assert option.refers == job_kinds.all_options()[name].refers


@every_kind
def test_its_options_survive_encoding_and_each_request_has_a_runner(kind, tmp_path):
    for _, _, options in variations(kind, tmp_path):
        assert framing.decode(b"".join(framing.encode(options))) == options
    assert all(callable(importlib.import_module(job_kinds.runners()[each]).run) for each in kind.runners)


@every_kind
def test_its_options_survive_a_recipe_that_moves_with_its_pictures(kind, tmp_path):
    (before := tmp_path / "before").mkdir()
    for name, _, options in variations(kind, before):
        gesso.save_recipe(recipes.new(options, []), before / "recipe.json")
        after = shutil.copytree(before, tmp_path / name)
        read = kind.options(**recipes.read(after / "recipe.json", kind.options))
        if name != "takes":  # a recipe is of one take
            is_picture = name in kind.options.referring(*PICTURES)
            assert read == (replace(options, **{name: str(after / "Zoé's picture.png")}) if is_picture else options)


@every_kind
def test_its_options_survive_a_batch_row(kind, tmp_path):
    for _, given, options in variations(kind, tmp_path):
        cells = {name: str(value) for name, value in given.items()} | {"kind": kind.name}
        cells |= {"input": "crate.glb"} if kind.edits_input else {}
        job = job_for(RowInput("Row 2", cells, tmp_path), RowInput("", {}, tmp_path))
        assert (job.kind, kind.options(**job.options)) == (kind.name, options)


@every_kind
@pytest.mark.parametrize("model", ["sdxl", "mv-adapter", "trellis", "moge2"])
def test_a_batchs_model_reaches_only_the_rows_that_can_use_it(kind, model):
    painters = {"sdxl": "sdxl", "mv-adapter": "mv-adapter" if kind.name == "texture" else "sdxl"}
    generators = {"sdxl": "sdxl", "mv-adapter": "mv-adapter", "trellis": "trellis"}
    expected = {"mesh": generators, "splats": generators, "relief": {"moge2": "moge2"}, "town": {}}
    expected |= {"furnish": {}, "assemble": {}}
    expected = expected.get(kind.name, painters)
    assert next(iter(kind.options.inheritable({"model": model}, {}).values()), None) == expected.get(model)


@every_kind
def test_its_options_survive_the_command_line(kind, tmp_path, monkeypatch):
    parsed = []
    command = getattr(feature_list.modules("cli").get(kind.name), "COMMAND", Command)
    monkeypatch.setattr(command, "check", lambda self: parsed.append(self.options))
    monkeypatch.setattr(command, "run", lambda _: None)
    for name, given, options in variations(kind, tmp_path):
        if name not in command.__dataclass_fields__:  # which the command reads in a way of its own
            cli.main([kind.name, *(["in.glb"] if kind.edits_input else []), "-o", "out", *arguments(kind, given)])
            assert kind.options(**parsed.pop()) == options


@every_kind
def test_its_command_has_help(kind, capsys):
    with pytest.raises(SystemExit, match="0"):
        cli.main([kind.name, "--help"])
    assert "--seed" in capsys.readouterr().out


def beside(file, path):
    return os.path.normpath(file.parent / path)


@pytest.fixture
def text_to_image_model():
    random_shape_generators.pretend_installed("sd15")
    yield
    for source in catalogue.model("sd15").sources:
        shutil.rmtree(source.own_folder)


@pytest.mark.usefixtures("encoders", "depth_estimator", "text_to_image_model")
def test_each_command_makes_a_file_and_a_recipe_that_a_batch_makes_the_same_from(tmp_path, monkeypatch):
    """One batch for all, since each starts Blenders."""
    monkeypatch.chdir(tmp_path)
    scenes.add("plane", "Crate")
    files.write(tmp_path / "in.glb")
    rows = []
    for name, kind in job_kinds.kinds().items():
        source, outputs = ["in.glb"] if kind.edits_input else [], ["-o", name + kind.formats[0]]
        assert cli.main([name, *source, *outputs, "--save-recipe", f"{name}.json", *arguments(kind, small(kind))]) == 0
        rows.append({"name": name, "recipe": f"{name}.json", "input": next(iter(source), None)})
    report = gesso.batch(rows, "batch")
    assert report.errors == {}
    for row in report.rows:
        kind, made = job_kinds.kinds()[row.name], recipes.with_paths(row.record.recipe, partial(beside, row.file))
        assert kind.options(**made["options"]) == kind.options(**recipes.read(Path(f"{row.name}.json"), kind.options))
        assert row.file.stat().st_size == pytest.approx((tmp_path / row.file.name).stat().st_size, rel=0.1)
        assert row.record.pictures


@every_kind
def test_a_batchs_recipe_lends_its_style_to_every_kind_that_has_one(kind, tmp_path):
    style = {"style": "toon", "reference": str(tmp_path / "art.png"), "reference_weight": 1, "loras": (("ink", 0.5),)}
    gesso.save_recipe(recipes.new(TextureOptions("moss", steps=7, **style), []), tmp_path / "look.json")
    cells = {"kind": kind.name} | ({"input": "crate.glb"} if kind.edits_input else {})
    job = job_for(RowInput("Row 2", cells, tmp_path), RowInput("", {"recipe": "look.json"}, tmp_path))
    if kind.name == "texture":
        assert job.inherited.items() >= (style | {"steps": 7}).items()
    else:
        assert job.inherited == (style if kind.name in ("mesh", "splats", "material", "picture", "project") else {})
