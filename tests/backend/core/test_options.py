import numpy as np
import pytest

from gesso_backend.core import recipes
from gesso_backend.core.data import check_job_size
from gesso_backend.core.errors import GessoError
from gesso_backend.features.texture.spec import TextureOptions
from gesso_backend.features.town.spec import TownOptions


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"prompt": " \n"}, "The prompt is empty."),
        ({"prompt": None}, "Prompt must be text"),
        ({"prompt": "moss " * 1000}, "at most 4,000 characters, not 5,000 characters"),
        ({"size": 100_000}, "Size must be a whole number from 64 to 8192, not 100000."),
        ({"size": "2048"}, "Size must be a whole number"),
        ({"seed": -1}, "Seed must be"),
        ({"views": True}, "Views must be"),
        ({"steps": 2.5}, "Steps must be a whole number"),
        ({"size": float("inf")}, "Size must be a whole number"),
        ({"guidance": float("nan")}, "Guidance must be a number from 1 to 30"),
        ({"method": "magic"}, "one of synced, sequential, interlaced"),
        ({"refine": "no"}, "True or False"),
        ({"step": 3}, "There is no option named step. Did you mean steps?"),
    ],
)
def test_a_bad_option_is_named(keywords, message):
    with pytest.raises(GessoError) as raised:
        TextureOptions.from_keywords(**{"prompt": "moss"} | keywords)
    assert message in str(raised.value)
    assert raised.value.code == "option"


def test_numpy_numbers_become_plain_ones():
    options = TextureOptions("moss", seed=np.int64(3), guidance=np.float32(2))
    assert (type(options.seed), type(options.guidance)) == (int, float)


def test_a_whole_number_may_be_written_with_a_point(tmp_path):
    (file := tmp_path / "recipe.json").write_text(
        '{"format": 1.0, "kind": "texture", "options": {"prompt": "moss", "size": 1024.0, "seed": 2e3}}'
    )
    assert repr(recipes.read(file, TextureOptions)) == repr({"prompt": "moss", "size": 1024, "seed": 2000})
    assert repr(TextureOptions("moss", steps=np.float32(20)).steps) == "20"


def test_jobs_past_the_limits_are_refused():
    check_job_size(5_000_000, 8 * 8192**2)
    with pytest.raises(GessoError, match="5,000,001 triangles"):
        check_job_size(5_000_001)
    with pytest.raises(GessoError, match="576 megapixels, and the limit is 512"):
        check_job_size(1, 9 * 8192**2)


def test_several_numbers_are_read_as_a_spreadsheet_writes_them():
    assert TownOptions(size="256.0").size == (256, 256)
    assert TownOptions(size="512 X 256.00").size == (512, 256)
    for unclear in ("256.5", "1.000"):
        with pytest.raises(GessoError, match=f"whole number .* not '{unclear}'"):
            TownOptions(size=unclear)
